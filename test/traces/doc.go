// Package traces shows each rule of the three state machines at work, in a file under testdata.
//
// A file is a script, with the decisions that came out indented under each line. Real machines share
// an API server that answers at once, with Knative's default timings: a lease duration of 60s, a renew
// deadline of 40s and a retry period of 10s. Commands on one line, with semicolons between, are given
// before any process reacts. Heartbeats, renewals, reads and repeated failures are not printed.
//
//	given COMMANDS            prints only who runs what afterwards, and sets the clock to 0s
//	verbose COMMANDS          prints every request
//	wait 30s, tally 30s       let time pass; tally then counts the requests
//	await-heartbeat a         lets time pass until the next heartbeat of process a
//	show                      prints who runs what, and until when work is admitted
//	start, stop, kill a       stop is SIGTERM
//	freeze, thaw a            a frozen process takes no step, though its clock runs
//	fail, forbid a writes     also reads, lists and deletes; of=L spares the other Leases
//	hold, deliver a watch     also requests and answers, which do not time out meanwhile
//	cut, heal a               cut fails every request and holds every watch; heal ends every fault
//	busy, finish a UNIT       a task begins or returns; without a task, a drain ends at once
//	delete, save, restore L   what a person does to the Lease L
//
// The unit 1-of-2 is the second of two buckets. A write of a StatefulSet's record shows only what it changes:
// pod-1=running,replicas:2 is a member's state and count, and holders=[0 -] gives bucket 0 to pod 0 and bucket 1 to nobody.
//
// Each mode adds a few commands and the options of start, in the test file that has its folder's name.
// After a change of behaviour, run this and read the diff:
//
//	go test ./test/traces -rewrite
package traces
