// Package fence is the state machine for a fleet in which each process works out for itself
// which units are its own. The processes' views differ while something changes, and the fence keeps
// two of them from working on one unit at once, under the assumptions of docs/guarantees.md.
//
// No unpatched process reads its Leases, so its claims are tied to their holder's slot. At rest
// it writes only heartbeats, however many units there are. It adds these rules to those of package claims:
//
//  1. A slot says what its process wants: its shard, its count, and the units that it assigns to itself.
//  2. Claims are not renewed. One stands while its holder's heartbeats do, and is free once the holder's slot is marked gone.
//  3. A holder keeps a unit until another member wants it and its own answer is "not mine".
//     So the old owner serves a new pod's units until that pod runs.
//  4. A shard with no member may be unpatched, and would not ask. Its units are drained and released at once, unless
//     the workload shows that all pods have one template, or failover is on. Until then a slot counts as a member only
//     once it has been seen renewed, since it may be a dead pod's, or put back from a copy.
//  5. A free unit that nobody wants is taken by anyone after half a retry period, if every shard has a member.
//  6. A process that cannot claim its own unit runs it anyway after a retry period, unless failover is on or it has
//     seen a live holder. A holder that has stopped by rule 4, and keeps the Lease only for a stuck task, does not count.
//     A process that has never been allowed to list Leases runs its own units at once, and asks again twice in each lease
//     duration. So does one whose API server's resource versions are not numbers. With failover, its units pause from the
//     moment that it is allowed until it has claimed them.
//  7. With failover, the members share a shard's units once it has had no member for a lease duration. They give them back by rule 3.
//  8. On SIGTERM a process drains, marks its slot gone and releases. It exits after a retry period at most. A StatefulSet's
//     pod takes over its name's claims at once, and a Deployment's those of its own restarted container.
//  9. A removed unit's Lease is released, and deleted five lease durations later. A deletion that fails waits as long again.
//  10. A process asks a holder for a unit only once it is ready to work on it. It takes a free one at once.
//
// # Parts
//
// A unit can be divided into parts, each with a Lease and the rules above. The whole and its parts exclude each other:
//
//  11. Only a process that holds every part changes the form. To divide, the whole's own process claims them, drains the whole,
//     and writes [Divided] as its holder. To join, one member asks for every part, and then claims the whole. That is the
//     whole's own, or else the lowest that knows parts. It keeps the whole until the tasks of its parts have returned.
//  12. Work on a part begins only once the whole has been marked after the part's claim. Work on the whole begins only once
//     the view has caught up with its claim, and shows no other holder of a part. If it shows one, the whole is divided again.
//  13. A unit is divided only while every member knows parts, and is first divided only while every shard has a member.
//  14. The parts' holders renew the whole's Lease in each retry period, so a process that knows no parts waits for it.
//  15. The other members stand in for a missing shard's parts, so no part is run without a claim. But without failover the
//     parts stop while the whole's own shard has no member, since that may be running the whole: unpatched, or by rule 6.
//
// A process has at most 16 requests for units outstanding. Those that fail are tried again at ten in a retry period, until one succeeds.
package fence
