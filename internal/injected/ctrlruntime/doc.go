// Package ctrlruntime connects everyshard to sigs.k8s.io/controller-runtime. Package cohort has the rules that keep
// sharded pods and an unpatched leader apart, and package balance those that share out the buckets.
//
// The patch's wrapper of manager.New calls [Configure]. If no controller is named it gets nil, and returns the unpatched manager.
// Otherwise its manager passes Add and Start to the [Operator], and elects its leader through [Operator.Attach].
//
// # What an operator sees
//
//   - The named controllers, and any cache that is added to the manager, start on every pod. All else waits for the election.
//   - A pod reconciles only the keys of its buckets. It skips the others without counting them in the reconcile metrics.
//   - When a pod gains a bucket, the handlers get a Create event for each cached object again, as at a start, behind the same
//     predicates. Keys that the pod has skipped lately are queued too, and deletions that the last owner had yet to reconcile.
//   - A reconcile's context is cancelled at shutdown, as in an unpatched pod, and when the bucket's claim lapses.
//
// # What stays with the leader
//
// Everything, if the manager elects no leader or brings its own lock, if its timings do not fit a Lease, or if the pod may not use
// the namespace's Leases. One controller, if its requests are not reconcile.Request or it has a source other than source.Kind, since
// such events may reach only one pod. If that shows only after the manager has started, or while a named controller has
// yet to run, the pod is not ready to share: it works only if it leads, and then on every key.
//
// This package is copied into controller-runtime, and imports none of it. The wrappers implement [Controller] and [Source].
package ctrlruntime
