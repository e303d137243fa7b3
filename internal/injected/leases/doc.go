// Package leases decides which process works on which unit, where each unit has a
// Lease of its own. docs/lease-mode.md lists first what it does not promise.
//
// The Leases are those of client-go's elector and mean what they mean to it, so a
// stock process is just another holder. Each of our processes also renews one slot,
// a Lease that says what it runs. Slots let holders renew rarely and share the work
// evenly, but nothing depends on having one.
//
// A [Machine] does no I/O, reads no clock and starts no goroutine: it is given events
// and the time, and answers with what to do. It does not know what a unit is, and
// asks a [Placement] who should hold each. Placement decides only who asks for a
// Lease, so safety never rests on it.
package leases
