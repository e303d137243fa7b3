// Package ordinal decides which pod of a StatefulSet reconciles which bucket.
//
// A pod's home is the bucket at its ordinal, which it would run if it were unpatched. A
// bucket is reserved while its own pod may exist. Any other is lent: it is a loan to the
// pod that holds it, the borrower. The absence grace is how long a pod that has gone
// stays in the record, keeping its home reserved.
//
// No key has two owners, and a pod runs its home unless another pod is running it. Both
// have limits, such as a reconcile that ignores cancellation or a pod that runs while it
// cannot write. docs/protocol.md lists them.
//
// The members of a fleet share one [Record] and change it by compare-and-swap.
// Each runs a [Machine], which does no I/O, reads no clock and starts no
// goroutine: it is given events and the time, and answers with what to do.
//
// Only locally observed time is used. A member that has watched another stand
// still for long enough writes that verdict into the record, so who should hold
// what, the [Plan], is a function of the record alone and the same for everyone.
package ordinal
