package operator

import (
	"testing"
	"time"

	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/test/simulation/seeds"
)

// poll is the longest that an elector leaves between two looks at the Lease.
const poll = retryPeriod * 11 / 5

// None of these may reach a limit.
func TestPromises(t *testing.T) {
	seeds.Promises(t, story, map[string]func(f *fleet){
		"the leader's death stops only its own keys, and a stock pod does not take its place": func(f *fleet) {
			f.running(3, patched)
			f.running(1, stock)
			others := notOf(f.leaders[0])
			f.lose(f.leaders[0])
			f.requireStops(3*leaseDuration, 0, others)
		},
		"a leader that leaves hands its keys on at once, and a stock pod does not take its place": func(f *fleet) {
			f.running(3, patched)
			f.running(1, stock)
			f.remove(f.leaders[0].pod)
			f.requireStops(3*leaseDuration, retryPeriod*3/2, anyKey)
		},
		"a leader that keeps its Lease hands its keys to pods that start later": func(f *fleet) {
			f.releases = false
			f.running(2, patched)
			follower := f.follower()
			f.remove(f.leaders[0].pod)
			f.Run(retryPeriod)
			f.add(patched)
			f.Run(retryPeriod)
			f.remove(follower.pod)
			f.requireStops(2*leaseDuration, retryPeriod*3/2, anyKey)
		},
		"the last pod to leave lets a stock one lead at once, though it did not lead itself": func(f *fleet) {
			f.running(2, patched)
			f.running(1, stock)
			leader, follower := f.leaders[0], f.follower()
			follower.elector.Stop()
			f.remove(leader.pod)
			f.Run(2 * retryPeriod)
			f.remove(follower.pod)
			f.requireStops(leaseDuration, retryPeriod+poll+time.Second, anyKey)
		},
		"a pod that claims while the last one leaves does not work beside a stock one": func(f *fleet) {
			f.running(1, patched)
			f.running(3, stock)
			late := f.add(patched)
			f.Await(leaseDuration, func() bool { return late.process != nil })
			// The pod's first look finds the cohort's Lease, and it sees no change after that. Its slot comes too late for the leader.
			late.process.DeafUntil = f.Now + leaseDuration
			late.process.withdraw()
			f.Run(retryPeriod)
			f.remove(f.leaders[0].pod)
			late.process.After(f.Between(reconcileTime, 3*reconcileTime), func() { late.process.share(true) })
			f.Run(2 * leaseDuration)
		},
		"a pod that is cut off stops before a stock pod leads": func(f *fleet) {
			f.running(2, patched)
			f.running(1, stock)
			f.follower().Cut(4 * leaseDuration)
			f.lose(f.leaders[0])
		},
		"a pod that may not extend the Lease stops before a stock pod leads": func(f *fleet) {
			f.running(2, patched)
			f.running(1, stock)
			follower := f.follower()
			follower.DeafUntil = f.Now + 2*leaseDuration
			f.Refuses = func(writer *process, next claims.Lease) bool { return writer == follower && next.Name == leaderLease }
			f.lose(f.leaders[0])
		},
		"a leader that cannot share takes every key": func(f *fleet) {
			f.running(3, patched)
			leader := f.leaders[0]
			leader.withdraw()
			if f.Run(leaseDuration); leader.load() != patched.buckets {
				f.Fail("stopped: the leader lacks a bucket")
			}
		},
		"a restarted container leads as soon as a stock one would": func(f *fleet) {
			f.running(1, patched)
			f.leaders[0].kill()
			if !f.Await(time.Second+leaseDuration+poll, func() bool { return len(f.leaders) > 0 }) {
				f.Fail("stopped: there is no leader")
			}
		},
	})
}
