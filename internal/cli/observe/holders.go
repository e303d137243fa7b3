package observe

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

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
	deployment string
	status     string
	running    bool
	// started is when its longest-running controller did. It is zero if unknown.
	started time.Time
}

const systemNamespace = "SYSTEM_NAMESPACE"

// knativeContainers returns those that set the variable without which Knative does not start.
func knativeContainers(spec *corev1.PodSpec) []corev1.Container {
	return slices.DeleteFunc(slices.Clone(spec.Containers), func(c corev1.Container) bool { return workload.EntryIndex(&c, systemNamespace) < 0 })
}

// electingContainer names the container that holds the pod's Leases, if only one can.
func electingContainer(spec *corev1.PodSpec) string {
	if found := knativeContainers(spec); len(found) == 1 {
		return found[0].Name
	} else if len(spec.Containers) == 1 {
		return spec.Containers[0].Name
	}
	return ""
}

func newCandidate(pod *corev1.Pod) *candidate {
	c, container := &candidate{Pod: pod, deployment: workload.DeploymentOf(pod)}, electingContainer(&pod.Spec)
	c.status, c.running = workload.Pod{Pod: pod}.State(container)
	for _, status := range pod.Status.ContainerStatuses {
		if running := status.State.Running; running != nil && (container == "" || status.Name == container) && (c.started.IsZero() || running.StartedAt.Time.Before(c.started)) {
			c.started = running.StartedAt.Time
		}
	}
	return c
}

// hostOf returns the short host name in an identity, which is HOSTNAME_ANYTHING.
func hostOf(identity string) string {
	host, _, _ := strings.Cut(identity, "_")
	return workload.ShortHost(host)
}

// podsBehind returns the running pods that could have written with that identity at that time.
func (e *election) podsBehind(identity string, written time.Time) []*candidate {
	// A process that started after the write is a successor with the same host name.
	return slices.DeleteFunc(slices.Clone(e.byHost[hostOf(identity)]), func(c *candidate) bool { return !c.running || c.started.After(written) })
}

// judge sets the Lease's standing and pods.
func (e *election) judge(l *bucketLease) {
	if l.holder == "" {
		return
	}
	expired := e.now.After(l.renewed.Add(l.duration))
	// A patched holder writes a long duration, and its claim lapses sooner if its heartbeat stops.
	if s, ok := e.slots[l.holder]; ok && !s.isLive(e.now) && e.now.After(l.renewed.Add(s.duration())) {
		expired = true
	}
	l.pods = e.podsBehind(l.holder, l.renewed)
	switch host := hostOf(l.holder); {
	case len(l.pods) > 0 && expired:
		l.standing = leaseExpired
	case len(l.pods) > 0:
		l.standing = leaseHeld
	case len(e.byHost[host]) > 0 || len(e.deploymentsOf(host)) > 0:
		l.standing = leaseHolderGone
	case !expired:
		l.standing = leaseHeldByStranger
	}
}

// memberSlots returns the live slots of the pod's patched processes.
func (e *election) memberSlots(pod *candidate) (slots []slot) {
	for identity, s := range e.slots {
		if s.isLive(e.now) && slices.Equal(e.podsBehind(identity, s.renewed), []*candidate{pod}) {
			slots = append(slots, s)
		}
	}
	return slots
}

func (l *bucketLease) isPatched() bool { return claims.IsPatched(l.holder) }
