// Package ordinal is the state machine of StatefulSet mode. It decides which pod reconciles which bucket.
//
// A pod's own bucket is the bucket at its ordinal, which it would run if it were unpatched. A
// bucket is reserved while its pod may exist. Any other bucket is a loan to the pod that holds it, the
// borrower. The absence grace is how long a pod that has gone stays in the record, with its bucket reserved.
//
// No key has two owners, and a pod runs its own bucket unless another pod is running it. Both
// promises have limits, which docs/protocol.md lists.
//
// The members of a fleet share one [Record], and change it by compare-and-swap. No member trusts
// another's clock. A member that has watched another stand still for long enough writes that verdict
// into the record. So the [Plan] of who should hold what depends on the record alone, and is the same for all.
package ordinal
