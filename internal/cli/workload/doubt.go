package workload

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Doubt is a reason to think that a container does no work, although it is reported as running.
// Only a kubelet updates a container's state, so the pods of a node that has gone are Running for ever.
type Doubt struct {
	Kind DoubtKind
	// Since is zero if it is not known.
	Since time.Time
	// Why completes the sentence "pod NAME is".
	Why string
}

// DoubtKind is a kind of Doubt.
type DoubtKind int

// The kinds.
const (
	NoDoubt DoubtKind = iota
	// Starting containers have not been ready since they started.
	Starting
	// Unready containers were ready before.
	Unready
	// Silent containers have stopped their heartbeats. Only a judge finds that.
	Silent
	// Lost containers are on a node that has stopped reporting, or should have been killed by now.
	Lost
)

// Status returns the word that takes the place of a running container's status.
func (d Doubt) Status(reported string) string {
	switch {
	case d.Kind == Lost:
		return "Lost"
	case d.Kind != NoDoubt && reported == "Running":
		return "NotReady"
	}
	return reported
}

const (
	// killAllowance is ample time for a kubelet to kill a container at the end of its grace period, and to report that.
	killAllowance = 10 * time.Second
	// startAllowance is the usual limit on the time that a controller takes to start.
	startAllowance = 30 * time.Second
)

// DoubtOf weighs a pod's readiness and its deletion time. container may be empty, if any of the pod's could be the one.
func DoubtOf(pod *corev1.Pod, container string, now time.Time) Doubt {
	if _, running := State(pod, container); !running {
		return Doubt{}
	}
	ready := condition(pod, corev1.PodReady)
	unready, since := ready.Status != "" && ready.Status != corev1.ConditionTrue, ready.LastTransitionTime.Time
	// A pod's deletion time is the end of its grace period.
	if deadline := pod.DeletionTimestamp; deadline != nil && unready && now.After(deadline.Time) {
		return Doubt{Lost, slices.MinFunc([]time.Time{since, deadline.Time}, time.Time.Compare), "not Ready, and past its deletion time"}
	} else if deadline != nil && now.After(deadline.Add(killAllowance)) {
		return Doubt{Lost, deadline.Time, "past its deletion time"}
	}
	if !unready {
		return Doubt{}
	}

	statuses := pod.Status.ContainerStatuses
	ownReady := len(statuses) > 0 && !slices.ContainsFunc(statuses, func(c corev1.ContainerStatus) bool { return !c.Ready && (container == "" || c.Name == container) })
	othersReady := condition(pod, corev1.ContainersReady).Status != corev1.ConditionFalse &&
		!slices.ContainsFunc(statuses, func(c corev1.ContainerStatus) bool { return !c.Ready }) &&
		!slices.ContainsFunc(pod.Spec.ReadinessGates, func(gate corev1.PodReadinessGate) bool {
			return condition(pod, gate.ConditionType).Status != corev1.ConditionTrue
		})
	switch started := StartedAt(pod, container); {
	case ownReady && othersReady:
		// The node controller changes the pod's condition, and leaves the containers' as they were.
		return Doubt{Lost, since, "not Ready, and its node has stopped reporting"}
	case ownReady:
		return Doubt{}
	case !started.IsZero() && (!since.After(started) || now.Sub(started) < startAllowance):
		return Doubt{Starting, started, "starting and not Ready yet"}
	}
	return Doubt{Unready, since, "not Ready"}
}

// MayBeStarting reports whether a running container could be a patched one that has yet to join its fleet.
// patchedImages are those of the members. Readiness alone does not tell, since a probe may pass before the informers have filled.
func MayBeStarting(pod *corev1.Pod, container string, now time.Time, patchedImages []string) bool {
	allowance := startAllowance
	if c := Container(&pod.Spec, container); c != nil && slices.Contains(patchedImages, c.Image) {
		allowance = 5 * time.Minute
	}
	return now.Sub(StartedAt(pod, container)) < allowance
}

// StartedAt returns when the named container, or else the pod's longest-running one, started. It is zero if that is not known.
func StartedAt(pod *corev1.Pod, container string) (started time.Time) {
	for _, status := range pod.Status.ContainerStatuses {
		if running := status.State.Running; running != nil && (container == "" || status.Name == container) && (started.IsZero() || running.StartedAt.Time.Before(started)) {
			started = running.StartedAt.Time
		}
	}
	return started
}

// DownSince returns when a pod that does no work last stopped being Ready, or else was made. It is zero if that is not known.
func DownSince(pod *corev1.Pod) time.Time {
	if ready := condition(pod, corev1.PodReady); ready.Status != "" && ready.Status != corev1.ConditionTrue {
		return ready.LastTransitionTime.Time
	} else if pod.Status.Phase == corev1.PodPending {
		return pod.CreationTimestamp.Time
	}
	return time.Time{}
}

// HasRestarted reports whether the named container has run before in this pod.
func HasRestarted(pod *corev1.Pod, container string) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.Name == container && c.RestartCount > 0 })
}

func condition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); i >= 0 {
		return pod.Status.Conditions[i]
	}
	return corev1.PodCondition{}
}
