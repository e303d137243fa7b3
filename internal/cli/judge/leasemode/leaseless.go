package leasemode

import (
	"fmt"
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/cli/judge/draft"
	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/cli/words"
	"github.com/everyshard/everyshard/internal/cli/workload"
)

func (a *leaseFleet) isRefused() bool { return a.elector.MayElect == snapshot.Denied }

// isUnelected reports whether the template or some pod turns leader election off.
func (a *leaseFleet) isUnelected() bool {
	return a.elector.Program.DisablesHA || len(a.elector.Unelected) > 0
}

// checkUnelected reports pods that reconcile every key beside others.
func (a *leaseFleet) checkUnelected() {
	f := a.fleet
	switch unelected := a.elector.Unelected; {
	case a.elector.Program.DisablesHA && f.Replicas > 1:
		f.Problem(report.HADisabled, "the pods run with --disable-ha, so each reconciles every key", "remove the flag, or run one replica")
	case len(unelected) > 0 && len(a.running) > 1:
		f.Problem(report.HADisabled, fmt.Sprintf("%s runs with --disable-ha, and so reconciles the other pods' keys a second time", words.ListedSome("pod", unelected)), f.FinishRollout())
	}
}

// checkLeaseless looks for the reason that no Lease is in use, and reports whether it found one.
func (a *leaseFleet) checkLeaseless() (explained bool) {
	const what = "any key"
	var starting []draft.Absent
	for _, pod := range a.running {
		if pod.role == report.RoleStarting {
			starting = append(starting, draft.Absent{Instance: pod.instance(), Doubt: draft.Joining(pod.started)})
		}
	}
	switch {
	case a.fleet.Replicas == 0:
		a.reportNoReplicas(what)
	case !slices.ContainsFunc(a.running, func(pod *candidate) bool { return pod.doubt.Kind == workload.NoDoubt }) && (a.isUnelected() || !a.isRefused()):
		a.reportNoPod(what, time.Time{})
	case a.isUnelected():
	case a.isRefused():
		a.reportRefused(what)
	case len(starting) == len(a.running):
		a.fleet.Problems = append(a.fleet.Problems, a.fleet.Absence(what, starting))
	default:
		return false
	}
	return true
}
