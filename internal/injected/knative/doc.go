// Package knative connects everyshard to knative.dev/pkg. The patch's wrappers and
// the public package leaderelection both consist of calls to its four functions:
//
//   - [FollowWatches] lets a handoff wait for the informers.
//   - [Install] chooses the mode, and notes that on the context.
//   - [RunContext] runs a controller behind a gate. The first controller makes the
//     process a member of its fleet, and the last one to stop ends that.
//   - [NewBucketAndSet] serves programs that ask for their one bucket themselves.
//
// # What a reconciler sees
//
//   - Promote for each bucket gained, always with an enqueue function, the own bucket first. A failed one is retried.
//     The function never blocks, and may be kept. Its keys wait in a backlog, so that new events go first.
//   - Demote for each bucket lost, which drops that bucket's backlog. Work that a reconciler does outside
//     Reconcile gets a Demote, and no other promise.
//   - Promote and Demote one at a time per controller. A controller that starts late gets the buckets already held.
//   - A Has that is a pure function of the key, inside Demote too.
//   - Reconcile for every key, owned or not. It is held back while a Demote is due, and at start-up until the first claim has been tried.
//   - A context that is cancelled only when a claim lapses, and the queued key is in no bucket that is still held. It is not cancelled on return.
//   - At shutdown, Demote first. The rest of the queue is skipped. Running reconciles finish, but are cancelled after a retry
//     period unless they are in a StatefulSet pod's own bucket. An unreachable API server gets three seconds for the releases.
//
// A reconciler that is not LeaderAware, and a context with no elector, behave as they do unpatched. A program that calls
// BuildElector itself in StatefulSet mode, or passes a nil client, gets one bucket for life, and knows only a declared count.
//
// In Lease mode a pod elects as an unpatched one does if it sets an Identity or its own builder, as programs do whose state must
// not move; if its timings are ones that Knative refuses, or the lease duration is under a second; if resource versions are not
// numbers; or if it may not list and watch Leases. It asks for a fifth of a retry period, or a renew deadline while it cannot read them either.
//
// This package is copied into knative.dev/pkg, so it must not import that module's
// leaderelection, controller or injection packages. Callers pass in what it needs
// from them, as arguments and not as fields, so that neither can leave one out.
package knative
