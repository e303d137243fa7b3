// Package claims is the core of the two state machines that give each unit a Lease of its own:
// packages balance and fence. It follows the namespace's Leases, and knows when one is free.
// The machines decide only who asks for a Lease, so safety does not rest on their choices.
//
// A unit's Lease means what it means to client-go's elector, so an unpatched process is just
// another holder. Each patched process also keeps a slot, a Lease that says what the process runs.
// Renewing the slot is its heartbeat. Slots let holders renew their claims rarely, and tell
// them who else would take a unit.
package claims
