# A Deployment's pods have no everyshard_statefulset label.
rule_files: [../../../docs/alerts.yaml]
evaluation_interval: 30s
tests:
  - name: buckets are unowned only if every pod says so, for longer than the absence grace
    interval: 30s
    input_series:
      - {series: 'everyshard_buckets_unowned{namespace="ci", everyshard_statefulset="ctl", everyshard_component="checksum", pod="ctl-0"}', values: 2x30}
      - {series: 'everyshard_buckets_unowned{namespace="ci", everyshard_statefulset="ctl", everyshard_component="checksum", pod="ctl-1"}', values: 3x30}
      - {series: 'everyshard_buckets_unowned{namespace="ci", everyshard_component="webhook", pod="cut-off"}', values: 4x30}
      - {series: 'everyshard_buckets_unowned{namespace="ci", everyshard_component="webhook", pod="connected"}', values: 0x30}
    alert_rule_test:
      - {eval_time: 6m, alertname: EveryshardBucketsUnowned}
      - eval_time: 8m
        alertname: EveryshardBucketsUnowned
        exp_alerts:
          - exp_labels: {severity: critical, namespace: ci, workload: ctl, everyshard_statefulset: ctl, everyshard_component: checksum}
            exp_annotations:
              summary: 2 buckets of ctl have no known owner
              description: Their keys are not reconciled, unless an unpatched pod has them. Run "everyshard status" for the cause and the fix.

  - name: Results does not hide Chains, though both are the component watcher
    interval: 30s
    input_series:
      - {series: 'everyshard_buckets_unowned{namespace="ci", everyshard_component="watcher", pod="tekton-chains-controller-5d8f7c9b64-x2k9p"}', values: 2x30}
      - {series: 'everyshard_buckets_unowned{namespace="ci", everyshard_component="watcher", pod="tekton-chains-controller-5d8f7c9b64-z7m4q"}', values: 2x30}
      - {series: 'everyshard_buckets_unowned{namespace="ci", everyshard_component="watcher", pod="tekton-results-watcher-7b9c6d5f4-24567"}', values: 0x30}
    alert_rule_test:
      - eval_time: 8m
        alertname: EveryshardBucketsUnowned
        exp_alerts:
          - exp_labels: {severity: critical, namespace: ci, workload: tekton-chains-controller, everyshard_component: watcher}
            exp_annotations:
              summary: 2 buckets of tekton-chains-controller have no known owner
              description: Their keys are not reconciled, unless an unpatched pod has them. Run "everyshard status" for the cause and the fix.

  - name: a rollout neither starts the wait again nor divides a workload
    interval: 30s
    input_series:
      - {series: 'everyshard_buckets_unowned{namespace="ci", everyshard_component="watcher", pod="tekton-chains-controller-5d8f7c9b64-x2k9p"}', values: 2x10 stale}
      - {series: 'everyshard_buckets_unowned{namespace="ci", everyshard_component="watcher", pod="tekton-chains-controller-66b4f-z7m4q"}', values: _x8 2x22}
      - {series: 'everyshard_buckets_unowned{namespace="ci", everyshard_component="watcher", pod="tekton-results-watcher-7b9c6d5f4-b8n2w"}', values: 4x30}
      - {series: 'everyshard_buckets_unowned{namespace="ci", everyshard_component="watcher", pod="tekton-results-watcher-849fd7c6b5-q5r7t"}', values: 0x30}
    alert_rule_test:
      - eval_time: 8m
        alertname: EveryshardBucketsUnowned
        exp_alerts:
          - exp_labels: {severity: critical, namespace: ci, workload: tekton-chains-controller, everyshard_component: watcher}
            exp_annotations:
              summary: 2 buckets of tekton-chains-controller have no known owner
              description: Their keys are not reconciled, unless an unpatched pod has them. Run "everyshard status" for the cause and the fix.

  - name: workloads are told apart where pods have ordinals, or names that were cut, or are in two clusters
    interval: 30s
    input_series:
      - {series: 'everyshard_buckets_unowned{namespace="ci", everyshard_component="watcher", pod="chains-0"}', values: 3x30}
      - {series: 'everyshard_buckets_unowned{namespace="ci", everyshard_component="watcher", pod="results-0"}', values: 0x30}
      - {series: 'everyshard_buckets_unowned{namespace="ci", everyshard_component="watcher", pod="results-1"}', values: 3x30}
      - {series: 'everyshard_buckets_unowned{namespace="ci", everyshard_component="watcher", pod="tekton-chains-controller-of-the-platform-team-in-east-5d8fx2k9p"}', values: 1x30}
      - {series: 'everyshard_buckets_unowned{namespace="ci", everyshard_component="watcher", pod="tekton-chains-controller-of-the-platform-team-in-east-66b4z7m4q"}', values: 2x30}
      - {series: 'everyshard_buckets_unowned{cluster="east", namespace="ci", everyshard_component="watcher", pod="chains-0"}', values: 0x30}
      - {series: 'everyshard_buckets_unowned{cluster="west", namespace="ci", everyshard_component="watcher", pod="chains-0"}', values: 5x30}
    alert_rule_test:
      - eval_time: 8m
        alertname: EveryshardBucketsUnowned
        exp_alerts:
          - exp_labels: {severity: critical, namespace: ci, workload: chains, everyshard_component: watcher}
            exp_annotations:
              summary: 3 buckets of chains have no known owner
              description: Their keys are not reconciled, unless an unpatched pod has them. Run "everyshard status" for the cause and the fix.
          - exp_labels: {severity: critical, namespace: ci, workload: tekton-chains-controller-of-the-platform-team-in-east, everyshard_component: watcher}
            exp_annotations:
              summary: 1 buckets of tekton-chains-controller-of-the-platform-team-in-east have no known owner
              description: Their keys are not reconciled, unless an unpatched pod has them. Run "everyshard status" for the cause and the fix.
          - exp_labels: {severity: critical, cluster: west, namespace: ci, workload: chains, everyshard_component: watcher}
            exp_annotations:
              summary: 5 buckets of chains have no known owner
              description: Their keys are not reconciled, unless an unpatched pod has them. Run "everyshard status" for the cause and the fix.

  - name: the many quick handoffs of Results do not hide the slow ones of Chains
    interval: 30s
    input_series:
      - {series: 'everyshard_handoff_duration_seconds_bucket{namespace="ci", everyshard_component="watcher", pod="tekton-chains-controller-5d8f7c9b64-x2k9p", le="30"}', values: 0x20}
      - {series: 'everyshard_handoff_duration_seconds_bucket{namespace="ci", everyshard_component="watcher", pod="tekton-chains-controller-5d8f7c9b64-x2k9p", le="60"}', values: 0+1x20}
      - {series: 'everyshard_handoff_duration_seconds_bucket{namespace="ci", everyshard_component="watcher", pod="tekton-chains-controller-5d8f7c9b64-x2k9p", le="+Inf"}', values: 0+1x20}
      - {series: 'everyshard_handoff_duration_seconds_bucket{namespace="ci", everyshard_component="watcher", pod="tekton-results-watcher-7b9c6d5f4-b8n2w", le="30"}', values: 0+50x20}
      - {series: 'everyshard_handoff_duration_seconds_bucket{namespace="ci", everyshard_component="watcher", pod="tekton-results-watcher-7b9c6d5f4-b8n2w", le="60"}', values: 0+50x20}
      - {series: 'everyshard_handoff_duration_seconds_bucket{namespace="ci", everyshard_component="watcher", pod="tekton-results-watcher-7b9c6d5f4-b8n2w", le="+Inf"}', values: 0+50x20}
    alert_rule_test:
      - eval_time: 8m
        alertname: EveryshardHandoffsSlow
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ci, workload: tekton-chains-controller, everyshard_component: watcher}
            exp_annotations:
              summary: Buckets of tekton-chains-controller take over 30 s to change hands
              description: No reconcile starts in a bucket while its old pod waits for running reconciles. Look for long reconciles.

  - name: two installs of Argo CD each get an alert
    interval: 30s
    input_series:
      - {series: 'everyshard_clusters_unowned{namespace="argocd", pod="blue-application-controller-0"}', values: 4x30}
      - {series: 'everyshard_clusters_unowned{namespace="argocd", pod="green-application-controller-5d8f7c9b64-x2k9p"}', values: 1x30}
    alert_rule_test:
      - eval_time: 8m
        alertname: EveryshardClustersUnowned
        exp_alerts:
          - exp_labels: {severity: critical, namespace: argocd, workload: blue-application-controller}
            exp_annotations:
              summary: 4 of Argo CD's clusters have no known owner
              description: Their apps are not synced, unless an unpatched pod has them. Run "everyshard status" for the cause and the fix.
          - exp_labels: {severity: critical, namespace: argocd, workload: green-application-controller}
            exp_annotations:
              summary: 1 of Argo CD's clusters have no known owner
              description: Their apps are not synced, unless an unpatched pod has them. Run "everyshard status" for the cause and the fix.

  - name: renewals keep failing, unlike one that failed once
    interval: 30s
    input_series:
      - {series: 'everyshard_renewal_failures_total{everyshard_component="checksum", pod="failing"}', values: 0+3x30}
      - {series: 'everyshard_renewal_failures_total{everyshard_component="checksum", pod="once"}', values: 0 1x30}
    alert_rule_test:
      - {eval_time: 4m, alertname: EveryshardRenewalsFailing}
      - eval_time: 7m
        alertname: EveryshardRenewalsFailing
        exp_alerts:
          - exp_labels: {severity: warning, everyshard_component: checksum, pod: failing}
            exp_annotations:
              summary: Pod failing cannot write its Lease
              description: A StatefulSet's pod reconciles only its own bucket, or none with EVERYSHARD_FAILOVER; a Deployment's loses its buckets. Its log names the cause.

  - name: a pod stays stalled, unlike one whose long reconciles return
    interval: 30s
    input_series:
      - {series: 'everyshard_stalled{pod="ctl-0"}', values: 1x20}
      - {series: 'everyshard_stalled{pod="ctl-1"}', values: 1x6 0 1x12}
      - {series: 'everyshard_cluster_stalled{pod="ctl-0"}', values: 1x20}
      - {series: 'everyshard_cluster_stalled{pod="ctl-1"}', values: 1x6 0 1x12}
    alert_rule_test:
      - {eval_time: 4m, alertname: EveryshardPodStalled}
      - eval_time: 6m
        alertname: EveryshardPodStalled
        exp_alerts:
          - exp_labels: {severity: critical, pod: ctl-0}
            exp_annotations:
              summary: Pod ctl-0 holds buckets and has keys queued, but finishes no reconcile
              description: Those keys wait. Its log names the controller; find what the workers are waiting for, or restart the pod.
      - {eval_time: 4m, alertname: EveryshardClusterPodStalled}
      - eval_time: 6m
        alertname: EveryshardClusterPodStalled
        exp_alerts:
          - exp_labels: {severity: critical, pod: ctl-0}
            exp_annotations:
              summary: Argo CD's pod ctl-0 holds clusters and has apps queued, but finishes no work
              description: Those apps wait. Look for a repo server or a cluster that does not answer, or restart the pod.

  - name: writes are starved, and then recover
    interval: 30s
    input_series:
      - {series: 'everyshard_writes_starved{everyshard_statefulset="ctl", pod="ctl-1"}', values: 1x8 0x8}
    alert_rule_test:
      - {eval_time: 1m, alertname: EveryshardWritesStarved}
      - eval_time: 3m
        alertname: EveryshardWritesStarved
        exp_alerts:
          - exp_labels: {severity: warning, everyshard_statefulset: ctl, pod: ctl-1}
            exp_annotations:
              summary: Pod ctl-1 loses every write of its Lease to another pod
              description: Writes are too slow for all the pods to have a turn. Look for a slow admission webhook on Leases, or a slow etcd.
      - {eval_time: 6m, alertname: EveryshardWritesStarved}

  - name: a drain stays stuck, unlike one whose reconcile returns
    interval: 30s
    input_series:
      - {series: 'everyshard_drains_stuck{everyshard_statefulset="ctl", pod="ctl-0"}', values: 2x20}
      - {series: 'everyshard_drains_stuck{everyshard_statefulset="ctl", pod="ctl-1"}', values: 1x6 0x14}
    alert_rule_test:
      - {eval_time: 4m, alertname: EveryshardDrainStuck}
      - eval_time: 6m
        alertname: EveryshardDrainStuck
        exp_alerts:
          - exp_labels: {severity: warning, everyshard_statefulset: ctl, pod: ctl-0}
            exp_annotations:
              summary: 2 reconciles in pod ctl-0 have held up a handoff and not returned
              description: Their keys are not reconciled again until they return. The pod's log names each controller and key.

  - name: handoffs take over 30 s, unlike those that take just under
    interval: 30s
    input_series:
      - {series: 'everyshard_handoff_duration_seconds_bucket{namespace="ci", everyshard_component="slow", le="30"}', values: 0x20}
      - {series: 'everyshard_handoff_duration_seconds_bucket{namespace="ci", everyshard_component="slow", le="60"}', values: 0+1x20}
      - {series: 'everyshard_handoff_duration_seconds_bucket{namespace="ci", everyshard_component="slow", le="+Inf"}', values: 0+1x20}
      - {series: 'everyshard_handoff_duration_seconds_bucket{namespace="ci", everyshard_component="quick", le="10"}', values: 0x20}
      - {series: 'everyshard_handoff_duration_seconds_bucket{namespace="ci", everyshard_component="quick", le="30"}', values: 0+1x20}
      - {series: 'everyshard_handoff_duration_seconds_bucket{namespace="ci", everyshard_component="quick", le="+Inf"}', values: 0+1x20}
    alert_rule_test:
      - {eval_time: 4m, alertname: EveryshardHandoffsSlow}
      - eval_time: 7m
        alertname: EveryshardHandoffsSlow
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ci, everyshard_component: slow}
            exp_annotations:
              summary: Buckets of slow take over 30 s to change hands
              description: No reconcile starts in a bucket while its old pod waits for running reconciles. Look for long reconciles.

  - name: handoffs go on for an hour, unlike those of one rollout
    interval: 1m
    input_series:
      - {series: 'everyshard_handoffs_total{everyshard_statefulset="ctl", pod="ctl-0"}', values: 0+1x70}
      - {series: 'everyshard_handoffs_total{everyshard_statefulset="ctl", pod="ctl-1"}', values: 0+1x10 10x60}
    alert_rule_test:
      - {eval_time: 55m, alertname: EveryshardHandoffsFrequent}
      - eval_time: 65m
        alertname: EveryshardHandoffsFrequent
        exp_alerts:
          - exp_labels: {severity: warning, everyshard_statefulset: ctl, pod: ctl-0}
            exp_annotations:
              summary: Pod ctl-0 has been giving up buckets for an hour
              description: Each handoff lists the bucket's objects again. Look for a restarting pod or a flapping autoscaler.

  - name: Argo CD is in lasting trouble in one namespace, and was for a moment in the other
    interval: 1m
    input_series:
      - {series: 'everyshard_clusters_unowned{namespace="ill", pod="ctl-0"}', values: 4x90}
      - {series: 'everyshard_clusters_unowned{namespace="ill", pod="ctl-1"}', values: 0x90}
      - {series: 'everyshard_clusters_unowned{namespace="well", pod="ctl-0"}', values: 4 4 0x88}
      - {series: 'everyshard_clusters_unfenced{namespace="ill", pod="ctl-0"}', values: 2x90}
      - {series: 'everyshard_clusters_unfenced{namespace="ill", pod="ctl-1"}', values: 3x90}
      - {series: 'everyshard_clusters_unfenced{namespace="well", pod="ctl-0"}', values: 3 3 0x88}
      - {series: 'everyshard_cluster_drains_stuck{namespace="ill", pod="ctl-0"}', values: 1x90}
      - {series: 'everyshard_cluster_list_failing{namespace="ill", pod="ctl-0"}', values: 1x90}
      - {series: 'everyshard_cluster_drains_stuck{namespace="well"}', values: 1 1 0x88}
      - {series: 'everyshard_cluster_list_failing{namespace="well"}', values: 1 1 0x88}
      - {series: 'everyshard_cluster_handoffs_total{namespace="ill"}', values: 0+1x90}
      - {series: 'everyshard_cluster_handoffs_total{namespace="well"}', values: 0 300x89}
    alert_rule_test:
      - {eval_time: 3m, alertname: EveryshardClustersUnowned}
      - eval_time: 6m
        alertname: EveryshardClustersUnowned
        exp_alerts:
          - exp_labels: {severity: critical, namespace: ill, workload: ctl}
            exp_annotations:
              summary: 4 of Argo CD's clusters have no known owner
              description: Their apps are not synced, unless an unpatched pod has them. Run "everyshard status" for the cause and the fix.
      - eval_time: 16m
        alertname: EveryshardClustersUnfenced
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ill, workload: ctl}
            exp_annotations:
              summary: 5 of Argo CD's clusters are managed without a Lease
              description: If one moves during a sync, a hook can run twice. The pods' logs name the cause.
      - eval_time: 6m
        alertname: EveryshardClusterListFailing
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ill, pod: ctl-0}
            exp_annotations:
              summary: Argo CD's pod ctl-0 cannot list the clusters
              description: It may not know of them all, nor of duplicates. Its log has the error.
      - eval_time: 6m
        alertname: EveryshardClusterDrainStuck
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ill, pod: ctl-0}
            exp_annotations:
              summary: 1 refreshes or sync steps in pod ctl-0 have held up a cluster's move and not returned
              description: The cluster stays with its old pod until they return. That pod's log names each app.
      - eval_time: 65m
        alertname: EveryshardClustersMoveOften
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ill}
            exp_annotations:
              summary: Argo CD's clusters have been changing pods for an hour
              description: Each move rebuilds a cluster's cache. Look for a restarting pod, or for consistent-hashing with apps that come and go.
