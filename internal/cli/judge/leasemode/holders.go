package leasemode

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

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
	// leaseExpired names a pod that runs.
	leaseExpired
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

// candidate is a pod that could hold a Lease.
type candidate struct {
	*corev1.Pod
	deployment, statefulSet string
	status                  string
	running                 bool
	// started is when its longest-running controller did. It is zero if unknown.
	started time.Time
	// slots are the live slots of its patched processes.
	slots []snapshot.Slot
}

// electingContainer names the container that holds the pod's Leases, if only one can.
func electingContainer(spec *corev1.PodSpec) string {
	if found := workload.Containers(spec, workload.IsKnative); len(found) == 1 {
		return found[0]
	} else if len(spec.Containers) == 1 {
		return spec.Containers[0].Name
	}
	return ""
}

func newCandidate(pod *corev1.Pod) *candidate {
	c, container := &candidate{Pod: pod, deployment: workload.DeploymentOf(pod), statefulSet: workload.Controller(pod, "StatefulSet")}, electingContainer(&pod.Spec)
	c.status, c.running = workload.State(pod, container)
	for _, status := range pod.Status.ContainerStatuses {
		if running := status.State.Running; running != nil && (container == "" || status.Name == container) && (c.started.IsZero() || running.StartedAt.Time.Before(c.started)) {
			c.started = running.StartedAt.Time
		}
	}
	return c
}

// podsBehind returns the running pods that could have written with that identity at that time.
func (e *election) podsBehind(identity string, written time.Time) []*candidate {
	// A process that started after the write is a successor with the same host name.
	return slices.DeleteFunc(slices.Clone(e.byHost[workload.HolderHost(identity)]), func(c *candidate) bool { return !c.running || c.started.After(written) })
}

// withHolder adds to a Lease its standing and its pods.
func (e *election) withHolder(lease snapshot.BucketLease) *bucketLease {
	l := &bucketLease{BucketLease: lease}
	if l.Holder == "" {
		return l
	}
	expired := e.Now.After(l.Renewed.Add(l.Duration))
	// A patched holder writes a long duration, and its claim lapses sooner if its heartbeat stops.
	if s, ok := e.Slots[l.Holder]; ok && !s.IsLive(e.Now) && e.Now.After(l.Renewed.Add(s.Duration())) {
		expired = true
	}
	l.pods = e.podsBehind(l.Holder, l.Renewed)
	switch host := workload.HolderHost(l.Holder); {
	case len(l.pods) > 0 && expired:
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
