// Package leaderelection gives every key of a Knative controller
// exactly one owner, for programs that have their own main and cannot take
// a replace directive. Programs that can should run "everyshard patch" and need
// not import anything. Both routes run the same engine, and their pods can mix.
//
// That rests on the assumptions of docs/guarantees.md.
//
// Use [WithDynamicLeaderElectorBuilder] in place of Knative's, and run the
// controllers with [StartAll] or [RunContext]. A controller that is run through
// Knative's own functions on such a context makes no claims and gets the one
// bucket of [NewStatefulSetBucketAndSet], so do not run it that way in one pod
// and this way in another.
package leaderelection
