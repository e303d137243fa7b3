// Package ordinal is the state machine of StatefulSet mode. It decides which pod reconciles which bucket.
//
// A pod's own bucket is the bucket at its ordinal, which it would run if it were unpatched. A
// bucket is reserved while its pod may exist. Any other bucket is a loan to the pod that holds it, the
// borrower. The absence grace is how long a pod that has gone stays in the record, with its bucket reserved.
//
// No key has two owners, and a pod runs its own bucket unless another pod is running it. Both
// promises rest on the assumptions of docs/guarantees.md.
//
// The members of a fleet share one [Record], and change it by compare-and-swap. No member trusts
// another's clock. A member that has watched another stand still for long enough writes that verdict
// into the record. So the [Plan] of who should hold what depends on the record alone, and is the same for all.
//
// # Reserved buckets
//
// A live member's own bucket is reserved. So is that of a member that fell silent without failover, since it may
// be running it still, until the absence grace ends or the StatefulSet shows that the pod is gone. Beyond those,
// each member uses the first source that it has, and the fleet reserves whatever any live member's source does.
//
//   - The StatefulSet reserves its ordinals. They grow at once. They shrink only when its status has caught up,
//     because pods outlive the edit. Until its first settled answer a pod borrows nothing. A pod keeps the range
//     through a later 403, which a restarting API server gives for a moment. Where all pods have one template,
//     a loan at a scale-up stays lendable until its pod joins, or the template changes.
//   - A declared count reserves the ordinals below it, and what inference does.
//   - Inference reserves every ordinal up to the highest in the record. A member that departs stays there for the
//     absence grace, which is what tells a rollback from a scale-down.
//   - Failover is in force once every live member has it. It reserves only the own buckets of departed members that had it off.
//
// # Placement
//
// Start with bucket i at ordinal i. Remove the unreserved ordinals from the top down, giving each one's buckets to
// the least loaded ordinal left, the lowest on a tie. A loan that lands on a pod that is not a running member goes
// to the least loaded one that is, so a single patched canary covers the fleet. A pod that has crashed twice in a
// row borrows nothing until one of its processes has lasted five lease durations, provided that another pod can
// take its loans and no pod of 0.2.0 is running. Placement decides only who asks: safety rests on the rules.
//
// # Rules
//
//  1. A pod reconciles a bucket once its own write of the claim has succeeded.
//  2. An unpatched pod needs no Lease, so a pod also runs its own bucket unless it has evidence of another holder.
//     It keeps that bucket while writes fail. It starts it if reads are forbidden, if a quota or a policy refuses the
//     first Lease, or if writes have failed for a retry period, provided that it knows of no claim on it that is being
//     renewed. Under failover the own bucket is held like a loan instead.
//  3. A borrower drains when placement names another pod, and releases when the drain is done. A drain that meets a
//     slow key lets the bucket be served again, unless the bucket's own pod may be unpatched. No reconcile is cancelled
//     for balance. At shutdown, a loan that has not drained in a retry period lapses, and is released a tenth of one later.
//  4. A loan lapses at the send time of the last successful write plus the renew deadline. A read renews nothing.
//  5. After a stall longer than the renew deadline, a pod tries a request before it starts another reconcile.
//  6. A member that has watched another's counter stand still for that member's lease duration marks it silent and
//     frees its loans. The write succeeds only if the counter still has not moved. A pod back from an outage waits
//     a renew deadline before it judges anyone but the holder of its own bucket, since they may have shared the outage.
//     It counts each absence grace again.
//  7. A new process with a pod's name takes over that pod's entry at once. It keeps the claims that it would make
//     afresh and releases the rest. The process that it replaced stays out while it lives.
//  8. The record's bucket names win. A pod configured otherwise adopts them and publishes its wish, unless it has a
//     stuck bucket, or another holder has not written for half a lease duration. When all live members wish the same,
//     they drain, and one write switches the names.
//  9. A new process cannot tell a deleted Lease from a first start. So for a retry period a new record allows only
//     own buckets and the reassertion of claims. A pod that finds its record lost extends that to a lease duration,
//     carries the earlier members over, and for that long takes no bucket that the lost record gave to another.
//     A pod that ran its own bucket while nobody could write extends the wait too.
//  10. With an inferred count, a new record makes no loan for a lease duration, so that higher pods can join: a pod
//     that is evicted during a rollout comes back patched whatever its ordinal. That wait ends early once the
//     members are ordinals 0 to k, for k of 1 or more, as after a fresh install.
//
// Each pod writes every 0.8 to 0.9 retry periods, and at once when something changes. After a write with no clear
// answer it reads before it writes again. After a 429 it waits for Retry-After, up to a retry period, and does not
// back off further, so a loan lapses only after some 50 refusals in a row. The watch only wakes pods up: without
// it, a handoff takes up to two retry periods.
package ordinal
