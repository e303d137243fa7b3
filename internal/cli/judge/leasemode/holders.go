package leasemode

import (
	"cmp"
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/internal/injected/claims"
)

// standing is what a Lease and the pods show of its holder.
type standing int

const (
	// leaseFree has no holder, or has expired with one that is not known as a pod.
	leaseFree standing = iota
	leaseHeld
	// leaseHeldByStranger has not expired, and its holder is not known as a pod.
	leaseHeldByStranger
	// leaseExpired names a pod that runs, and that has missed several heartbeats.
	leaseExpired
	// leaseHolderGone names a process that has ended, or whose pod is lost.
	leaseHolderGone
)

func (l *bucketLease) isHeld() bool {
	return l.standing == leaseHeld || l.standing == leaseHeldByStranger
}

// owner returns the pod that holds the Lease, if just one can.
func (l *bucketLease) owner() *candidate {
	if l.standing == leaseHeld && len(l.pods) == 1 {
		return l.pods[0]
	}
	return nil
}

// podsBehind returns the running pods that could have written with that identity at that time.
func (e *election) podsBehind(identity string, written time.Time) []*candidate {
	// A process that started after the write is a successor with the same host name.
	return slices.DeleteFunc(slices.Clone(e.byHost[workload.HolderHost(identity)]), func(c *candidate) bool { return !c.running || c.started.After(written) })
}

// hasMissedHeartbeats reports whether a process has been silent for three retry periods, and for half the time that it may be.
// Waiting for its Lease to expire would hide the whole of an outage, since another pod then takes over.
func (e *election) hasMissedHeartbeats(heard time.Time, maxSilence time.Duration, pods []*candidate) bool {
	retryPeriod := cmp.Or(e.RetryPeriod, snapshot.DefaultRetryPeriod)
	if len(pods) > 0 && slices.ContainsFunc(pods[0].Spec.Containers, snapshot.IsOperator) {
		retryPeriod = snapshot.OperatorRetryPeriod
	}
	return e.Now.Sub(heard) > min(maxSilence, max(maxSilence/2, 3*retryPeriod))
}

// withHolder adds to a Lease its standing and its pods.
func (e *election) withHolder(lease snapshot.BucketLease) *bucketLease {
	l := &bucketLease{BucketLease: lease, heard: lease.Renewed, maxSilence: lease.Duration}
	if l.Holder == "" {
		return l
	}
	// A patched holder writes a long duration, and its claim lapses sooner if its heartbeat stops.
	if s, ok := e.Slots[l.Holder]; ok {
		l.heard, l.maxSilence = later(l.Renewed, s.Heard()), min(l.Duration, s.Duration())
	}
	expired := e.Now.After(l.Renewed.Add(l.Duration)) || e.Now.After(l.heard.Add(l.maxSilence))
	l.pods = e.podsBehind(l.Holder, l.Renewed)
	silent := expired || e.hasMissedHeartbeats(l.heard, l.maxSilence, l.pods)
	if len(l.pods) == 1 && !silent {
		l.pods[0].heard = later(l.pods[0].heard, l.heard)
	}
	mayBeAlive := func(pod *candidate) bool {
		return pod.doubt.Kind != workload.Lost || !silent && l.heard.After(pod.doubt.Since)
	}
	switch host := workload.HolderHost(l.Holder); {
	case len(l.pods) > 0 && !slices.ContainsFunc(l.pods, mayBeAlive):
		l.standing = leaseHolderGone
	case len(l.pods) > 0 && silent:
		l.standing = leaseExpired
	case len(l.pods) > 0:
		l.standing = leaseHeld
	case len(e.byHost[host]) > 0 || len(e.deploymentsOf(host)) > 0:
		l.standing = leaseHolderGone
	case !expired:
		l.standing = leaseHeldByStranger
	}
	return l
}

func (l *bucketLease) isPatched() bool { return claims.IsPatched(l.Holder) }
