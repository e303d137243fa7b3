// Package balance is the state machine of Lease mode. It shares the units out evenly among
// the processes that run them, under the assumptions of docs/guarantees.md. Package claims
// says when a Lease is free, and these rules say who asks for it.
//
//  1. A free Lease may go to any member. A held one moves only within its holder's revision, since a rollout's new
//     pod may never work; and never if it is its reconciler's only bucket. Within a revision, loads end within one for
//     each reconciler, and in total where the members run the same ones. Members share work by Lease name, so a
//     canary may run a reconciler that the others lack.
//  2. A holder drains only for a member that has been live for a retry period, and names it in the release. A member
//     that has left a release unclaimed gets nothing new for five lease durations, while others can take it.
//  3. Coverage comes first: a Lease that stays free for half a retry period is taken by anyone.
//  4. An unpatched pod releases before its reconciles end, so what it released waits half a retry period.
//  5. At shutdown, a claim that has not drained in a retry period lapses. It is released a tenth of one
//     later, whether or not its reconciles have returned.
//  6. Another bucket count means other Leases over the same keys. A pod that runs none of a reconciler's buckets
//     claims, looks again, and gives way if the other count has a live holder. So the old count serves until its
//     last pod has gone. A claim whose renewTime ran out over an hour ago does not count.
//  7. A restarted container may be in a crash loop. It hands its predecessor's Leases to a running, unrestarted
//     member of its revision, and takes them itself only if there is none. It gets nothing new for five lease
//     durations, and for twice as long after each relapse, up to 80.
//  8. Buckets come before slots. A pod creates no slot while a bucket's Lease is missing, or for a retry period after
//     a slot's deletion. If a quota refuses a bucket's Lease, the pod deletes a slot, where its Role allows that.
//     Without slots the buckets are covered, but not balanced.
//
// A revision is what the pods of one rollout share: the build's source version, and the pod's name less its last five
// characters or its ordinal. A container is known by its pod's UID, its host name, its component and its group. The name and
// the UID come from a SelfSubjectReview, which needs no permission. Failing that, the name is a host name that looks like
// a ReplicaSet's pod's; with neither, builds alone are compared. So they are in a StatefulSet, whose pods keep their names.
package balance
