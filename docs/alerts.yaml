# Prometheus rules for a patched controller. With the Prometheus operator, put
# "groups" under the spec of a PrometheusRule.
groups:
  - name: everyshard
    rules:
      # The minimum, because one pod that is cut off knows no owners.
      - alert: EveryshardBucketsUnowned
        expr: min by (namespace, everyshard_statefulset, everyshard_component, everyshard_group) (everyshard_buckets_unowned) > 0
        # Longer than the default EVERYSHARD_ABSENCE_GRACE.
        for: 7m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value }} buckets of {{ or $labels.everyshard_statefulset $labels.everyshard_component }} have no known owner"
          description: Their keys are not reconciled, unless an unpatched pod has them. Run "everyshard status" for the cause and the fix.

      - alert: EveryshardRenewalsFailing
        expr: increase(everyshard_renewal_failures_total[2m]) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "A pod of {{ or $labels.everyshard_statefulset $labels.everyshard_component }} cannot write its Lease"
          description: A StatefulSet's pod reconciles only its own bucket, or none with EVERYSHARD_FAILOVER; a Deployment's loses its buckets. Its log names the cause.

      - alert: EveryshardWritesStarved
        expr: everyshard_writes_starved > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "A pod of {{ or $labels.everyshard_statefulset $labels.everyshard_component }} loses every write of its Lease to another pod"
          description: Writes are too slow for all the pods to have a turn. Look for a slow admission webhook on Leases, or a slow etcd.

      - alert: EveryshardDrainStuck
        expr: everyshard_drains_stuck > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} reconciles in a pod of {{ or $labels.everyshard_statefulset $labels.everyshard_component }} have held up a handoff and not returned"
          description: Their keys are not reconciled again until they return. The pod's log names each controller and key.

      - alert: EveryshardHandoffsSlow
        expr: histogram_quantile(0.9, sum by (le, namespace, everyshard_statefulset, everyshard_component) (rate(everyshard_handoff_duration_seconds_bucket[15m]))) > 30
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Buckets of {{ or $labels.everyshard_statefulset $labels.everyshard_component }} take over 30 s to change hands"
          description: No reconcile starts in a bucket while its old pod waits for running reconciles. Look for long reconciles.

      - alert: EveryshardHandoffsFrequent
        expr: increase(everyshard_handoffs_total[10m]) > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "A pod of {{ or $labels.everyshard_statefulset $labels.everyshard_component }} has been giving up buckets for an hour"
          description: Each handoff lists the bucket's objects again. Look for a restarting pod or a flapping autoscaler.
