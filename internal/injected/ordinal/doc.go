// Package ordinal decides which pod reconciles which bucket.
//
// It does not promise a single owner when a reconcile runs on, frozen or deaf to
// cancellation, past the lease duration; when a pod is force-deleted; when a pod
// cannot write for the absence grace; when the Lease, or the right to use it, is
// taken away while a holder is cut off or a lent home's pod starts; or when stock
// pods run where the replica count does not show them. docs/protocol.md has the
// full list. Otherwise no key has two owners.
//
// The members of a fleet share one [Record] and change it by compare-and-swap.
// Each runs a [Machine], which does no I/O, reads no clock and starts no
// goroutine: it is given events and the time, and answers with what to do.
//
// Only locally observed time is used. A member that has watched another stand
// still for long enough writes that verdict into the record, so who should hold
// what, the [Plan], is a function of the record alone and the same for everyone.
package ordinal
