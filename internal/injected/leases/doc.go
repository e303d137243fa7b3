// Package leases decides which process works on which unit, where each unit has a
// Lease of its own. The manual lists first what is not promised.
//
// The Leases mean what they mean to client-go's elector, so a stock process is just
// another holder. Each of our processes also renews one slot, a Lease that says what it
// runs. Slots let holders renew rarely, and tell them who else would take a unit.
//
// One core follows the Leases and keeps the slot. A program has one state machine on
// top of it: Machine shares units out evenly, and Fence guards units that an algorithm
// assigns. Either decides only who asks for a Lease, so safety never rests on it.
//
// Nothing here does I/O, reads a clock, starts a goroutine or knows what a unit is. A
// state machine is given events and the time, and answers with what to do.
package leases
