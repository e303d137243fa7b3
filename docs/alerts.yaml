# Prometheus rules for a patched controller. With the Prometheus operator, put
# "groups" under the spec of a PrometheusRule.
#
# Two programs can have one component name, as Tekton's Chains and Results do. So a rule
# that combines pods takes the label "workload" from each pod's name: it drops a
# ReplicaSet's hash and the random suffix, what is left of those in a name that was cut to
# 63 characters, or an ordinal. The label "cluster" may be absent.
groups:
  - name: everyshard
    rules:
      # The minimum, because one pod that is cut off knows no owners.
      - alert: EveryshardBucketsUnowned
        expr: |
          min by (cluster, namespace, workload, everyshard_statefulset, everyshard_component, everyshard_group) (
            label_replace(everyshard_buckets_unowned, "workload", "$1", "pod", "(.+?)(?:-[^-]{1,10}-[^-]{5}|-[^-]{5,}|-[0-9]+)")
          ) > 0
        # Longer than the default EVERYSHARD_ABSENCE_GRACE.
        for: 7m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value }} buckets of {{ or $labels.workload $labels.everyshard_component }} have no known owner"
          description: Their keys are not reconciled, unless an unpatched pod has them. Run "everyshard status" for the cause and the fix.

      - alert: EveryshardPodStalled
        expr: everyshard_stalled > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "Pod {{ $labels.pod }} holds buckets and has keys queued, but finishes no reconcile"
          description: Those keys wait. Its log names the controller; find what the workers are waiting for, or restart the pod.

      - alert: EveryshardRenewalsFailing
        expr: increase(everyshard_renewal_failures_total[2m]) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Pod {{ $labels.pod }} cannot write its Lease"
          description: A StatefulSet's pod reconciles only its own bucket, or none with EVERYSHARD_FAILOVER; a Deployment's loses its buckets. Its log names the cause.

      - alert: EveryshardWritesStarved
        expr: everyshard_writes_starved > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "Pod {{ $labels.pod }} loses every write of its Lease to another pod"
          description: Writes are too slow for all the pods to have a turn. Look for a slow admission webhook on Leases, or a slow etcd.

      - alert: EveryshardDrainStuck
        expr: everyshard_drains_stuck > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} reconciles in pod {{ $labels.pod }} have held up a handoff and not returned"
          description: Their keys are not reconciled again until they return. The pod's log names each controller and key.

      - alert: EveryshardHandoffsSlow
        expr: |
          histogram_quantile(0.9, sum by (le, cluster, namespace, workload, everyshard_statefulset, everyshard_component, everyshard_group) (
            label_replace(rate(everyshard_handoff_duration_seconds_bucket[15m]), "workload", "$1", "pod", "(.+?)(?:-[^-]{1,10}-[^-]{5}|-[^-]{5,}|-[0-9]+)")
          )) > 30
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Buckets of {{ or $labels.workload $labels.everyshard_component }} take over 30 s to change hands"
          description: No reconcile starts in a bucket while its old pod waits for running reconciles. Look for long reconciles.

      - alert: EveryshardHandoffsFrequent
        expr: increase(everyshard_handoffs_total[10m]) > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "Pod {{ $labels.pod }} has been giving up buckets for an hour"
          description: Each handoff lists the bucket's objects again. Look for a restarting pod or a flapping autoscaler.

  # For Argo CD's application controller, which serves these beside its own metrics.
  - name: everyshard-argocd
    rules:
      # The maximum, because a pod that cannot write its Leases counts only its own clusters.
      - alert: EveryshardClustersUnowned
        expr: |
          max by (cluster, namespace, workload) (
            label_replace(everyshard_clusters_unowned, "workload", "$1", "pod", "(.+?)(?:-[^-]{1,10}-[^-]{5}|-[^-]{5,}|-[0-9]+)")
          ) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value }} of Argo CD's clusters have no known owner"
          description: Their apps are not synced, unless an unpatched pod has them. Run "everyshard status" for the cause and the fix.

      - alert: EveryshardClusterPodStalled
        expr: everyshard_cluster_stalled > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "Argo CD's pod {{ $labels.pod }} holds clusters and has apps queued, but finishes no work"
          description: Those apps wait. Look for a repo server or a cluster that does not answer, or restart the pod.

      - alert: EveryshardClusterListFailing
        expr: everyshard_cluster_list_failing > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Argo CD's pod {{ $labels.pod }} cannot list the clusters"
          description: It may not know of them all, nor of duplicates. Its log has the error.

      # It also fires where the pods may not use Leases. Remove it if you mean that.
      - alert: EveryshardClustersUnfenced
        expr: |
          sum by (cluster, namespace, workload) (
            label_replace(everyshard_clusters_unfenced, "workload", "$1", "pod", "(.+?)(?:-[^-]{1,10}-[^-]{5}|-[^-]{5,}|-[0-9]+)")
          ) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} of Argo CD's clusters are managed without a Lease"
          description: If one moves during a sync, a hook can run twice. The pods' logs name the cause.

      - alert: EveryshardClusterDrainStuck
        expr: everyshard_cluster_drains_stuck > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} refreshes or sync steps in pod {{ $labels.pod }} have held up a cluster's move and not returned"
          description: The cluster stays with its old pod until they return. That pod's log names each app.

      - alert: EveryshardClustersMoveOften
        expr: |
          sum by (cluster, namespace, workload) (
            label_replace(increase(everyshard_cluster_handoffs_total[10m]), "workload", "$1", "pod", "(.+?)(?:-[^-]{1,10}-[^-]{5}|-[^-]{5,}|-[0-9]+)")
          ) > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "Argo CD's clusters have been changing pods for an hour"
          description: Each move rebuilds a cluster's cache. Look for a restarting pod, or for consistent-hashing with apps that come and go.
