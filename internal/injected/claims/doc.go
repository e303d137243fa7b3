// Package claims is the core of the two state machines that give each unit a Lease of its own:
// packages balance and fence. It follows the namespace's Leases, and knows when one is free.
// The machines decide only who asks for a Lease, so safety does not rest on their choices.
//
// A unit's Lease means what it means to client-go's elector, so an unpatched process is just
// another holder. Each patched process also keeps a slot, a Lease that says what the process runs.
// Renewing the slot is its heartbeat. Slots let holders renew their claims rarely, and tell
// them who else would take a unit.
//
// # Rules
//
//  1. The units' Leases are the only claims, and are changed by compare-and-swap. A process works
//     on a unit only after its own write of the claim has succeeded.
//  2. A claim lapses a renew deadline after the send time of its last write, or of a later heartbeat that the watch
//     has echoed; and in any case the lease duration less the renew deadline before an unpatched process could find it expired.
//  3. A holder writes five lease durations into the Lease, and renews when one is left, if it has been up for a lease
//     duration and another member runs that unit. Otherwise it renews as an unpatched process does, and so too while the
//     watch does not echo its heartbeats. A stalled watch gives way to lists, and a process that is refused a slot lists in any case.
//  4. A member that has been silent for its own lease duration is marked gone by compare-and-swap. Its Leases are free
//     then, but no sooner than a lease duration after their last write. If its slot vanishes, they are free a lease
//     duration after the last heartbeat that it can have made. A live process that loses its slot takes another and writes
//     its claims again, without stopping. One that can get no slot holds Leases all the same. Slots are reused, lowest first.
//  5. A Lease that is deleted, edited or put back stays its holder's for a lease duration. The holder writes it again,
//     unless it has named someone else meanwhile. A tied claim is waited for even if that one hands the Lease on. An old copy is known by its leaseTransitions or its renewTime going back,
//     so a process never writes a claim with an earlier time than the last, whatever its clock says. It adds up to a second,
//     since client-go compares whole seconds. A copy is also known by the process that it names, which did not ask for it.
//     Only the watch shows every change: a new version that comes another way counts as a renewal.
//  6. A request that gets a 429 is tried again as soon as the server says, and three times a second in a claim's last retry period.
package claims
