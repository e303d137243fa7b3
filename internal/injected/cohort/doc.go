// Package cohort runs the state machine of package balance in a program that elects one leader for all of its work.
//
// An unpatched leader works on every key. So the processes with the same settings, a cohort, share
// the units only while the leader's Lease is the cohort's. client-go's elector still chooses the leader.
//
//  1. A leader whose controllers are all ready to share writes the cohort's mark after its identity. A Lease with
//     that mark is the cohort's. A leader that writes no mark is a cohort of one, and takes every unit.
//  2. A process reads the leader's Lease about once in a retry period. When the Lease has changed since the last
//     read, no unpatched elector can take it for a lease duration from that read. The process's claims
//     lapse a renew deadline after the read, and at once if the Lease names a stranger.
//  3. When three fifths of that time have gone, as after the leader's death, a member adds one to the
//     Lease's count of transitions. Strangers take that for a renewal. The cohort's electors overlook it, and so replace a dead leader on time.
//  4. A stranger's release carries no marks for the informers, so work waits half a retry period after it.
//  5. Where the program releases the Lease at shutdown, the leader leaves it vacant: the cohort's electors take it at
//     once, and strangers do not. The last member to leave closes the Lease, lists the units' Leases
//     again, and releases it if none is held.
//  6. So a process that held no unit starts work only when a read, sent after its claim, shows that the Lease is not closed.
package cohort
