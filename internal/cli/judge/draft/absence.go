package draft

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/words"
	"github.com/everyshard/everyshard/internal/cli/workload"
)

// Absent is a pod that is not known to be doing its work. It has no doubt if it does not run at all.
type Absent struct {
	workload.Instance
	Doubt workload.Doubt
}

// String says what is the matter with the pod.
func (a Absent) String() string {
	if a.Doubt.Kind == workload.NoDoubt {
		return a.Name + " is " + a.Status
	}
	return a.Name + " is " + a.Doubt.Why
}

// Since returns when the pod's absence began, or zero.
func (a Absent) Since() time.Time {
	if down := workload.DownSince(a.Pod); !down.IsZero() {
		return down
	}
	return a.Doubt.Since
}

// Joining is the doubt about a pod that may be patched, and that has yet to join its fleet.
func Joining(started time.Time) workload.Doubt {
	return workload.Doubt{Kind: workload.Starting, Since: started, Why: "starting and has not joined the other pods yet"}
}

// Absence returns the problem of buckets or shards whose pods are absent. The pod in the worst state decides the code and the fix.
func (f *Fleet) Absence(units string, pods []Absent) report.Problem {
	order := []workload.DoubtKind{workload.Lost, workload.NoDoubt, workload.Silent, workload.Unready, workload.Starting}
	worst := slices.MinFunc(pods, func(a, b Absent) int { return slices.Index(order, a.Doubt.Kind) - slices.Index(order, b.Doubt.Kind) })
	p := report.Problem{Message: fmt.Sprintf("no known owner for %s: %s", units, strings.Join(words.Each(pods, Absent.String), "; "))}
	for _, pod := range pods {
		p.Outage = p.Join(report.Outage{Since: pod.Since()})
	}
	describe := f.Kubectl("describe", "pod/"+worst.Name)
	switch worst.Doubt.Kind {
	case workload.Lost:
		p.Code, p.Fix = report.PodLost, "look at the pod's node ("+describe+")"
		if worst.Ordinal >= 0 {
			p.Fix += ". A StatefulSet does not replace a pod that still exists, so once you are sure that the process has stopped, delete the pod by force (" +
				f.Kubectl("delete", "pod/"+worst.Name, "--force", "--grace-period=0") + ")"
		}
	case workload.Silent:
		p.Code, p.Fix = report.SilentMember, f.IfFrozen([]string{worst.Name})
	case workload.Unready:
		p.Code, p.Fix = report.PodNotReady, "find why its probe fails ("+describe+")"
	case workload.Starting:
		p.Code, p.Fix = report.PodStarting, "wait; if this lasts, read the pod's log ("+f.Logs(worst.Name)+")"
	default:
		if worst.Status == workload.Missing {
			describe = f.KubectlWorkload("describe")
		}
		p.Code, p.Message, p.Fix = report.PodNotRunning, strings.Replace(p.Message, "known ", "", 1), "get the pods running ("+describe+")"
	}
	return p
}

// NoteHeartbeat says that a pod's heartbeat contradicts what Kubernetes says of it. A pod is often a member before it is Ready.
func (f *Fleet) NoteHeartbeat(pod string, doubt workload.Doubt) {
	if doubt.Kind == workload.Unready || doubt.Kind == workload.Lost {
		f.Notef("pod %s is %s, but it still writes its Lease, so it is taken to be working", pod, doubt.Why)
	}
}

// overdueAfter is ample time for a pod that wants a Lease to take it, once it may.
const overdueAfter = time.Minute

// IsOverdue reports whether a takeover should have happened by now.
func (f *Fleet) IsOverdue(takeover time.Time) bool { return f.Now.After(takeover.Add(overdueAfter)) }

// AwaitTakeover is the fix for an outage that will end by itself.
func AwaitTakeover(at time.Time) string {
	return "wait: another pod takes over at about " + at.UTC().Format("15:04:05") + " UTC"
}

// IfFrozen is the fix for pods that run and do not write. A new pod would have to wait for the Leases that a refused one renews at once.
func (f *Fleet) IfFrozen(pods []string) string {
	return fmt.Sprintf("read its log (%s). If its writes fail, remove the cause and leave the pod, which then recovers sooner than a new one would. "+
		"Only if its log has stopped, delete the pod (%s)", f.Logs(pods[0]), f.Kubectl("delete", "pod "+strings.Join(pods, " ")))
}
