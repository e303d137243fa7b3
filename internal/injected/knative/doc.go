// Package knative connects everyshard to knative.dev/pkg. The patch's wrappers and
// the public package leaderelection both consist of calls to its four functions:
//
//   - [FollowWatches] lets a handoff wait for the informers.
//   - [Install] chooses the mode, and notes that on the context.
//   - [RunContext] runs a controller behind a gate. The first controller makes the
//     process a member of its fleet, and the last one to stop ends that.
//   - [NewBucketAndSet] serves programs that ask for their one bucket themselves.
//
// The keys that Promote enqueues wait in a [backlog], so that new events go first.
// Work that a reconciler does outside Reconcile gets a Demote, and no other promise.
//
// This package is copied into knative.dev/pkg, so it must not import that module's
// leaderelection, controller or injection packages. Callers pass in what it needs
// from them, as arguments and not as fields, so that neither can leave one out.
package knative
