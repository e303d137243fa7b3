package draft

import (
	"fmt"
	"slices"

	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/words"
)

// Finish adds what follows from the fleet's pods and moves, in any kind of fleet.
func (f *Fleet) Finish() *report.Fleet {
	if f.Workload.RollingOut {
		f.Unsettled = append(f.Unsettled, "a rollout is under way")
	}
	if len(f.unsteady) > 0 {
		f.Unsettled = append(f.Unsettled, words.Some(f.unsteady))
	}
	if f.present != f.Replicas && len(f.Pods) > 0 && !f.Workload.RollingOut {
		f.Unsettled = append(f.Unsettled, fmt.Sprintf("it has %s for %s", words.Counted(f.present, "pod"), words.Counted(f.Replicas, "replica")))
	}

	blocked := slices.DeleteFunc(slices.Clone(f.Moves), func(m report.Move) bool { return m.WaitsFor == "" })
	if len(blocked) > 0 {
		f.Problem(report.MoveBlocked, words.Some(words.Each(blocked, func(m report.Move) string {
			return fmt.Sprintf("%s cannot leave pod %s until %s returns", m.What, m.From, m.WaitsFor)
		})), fmt.Sprintf("find what that waits for (%s). The move follows by itself. Deleting the pod would cut that work short, and stop the pod's other work too", f.Logs(blocked[0].From)))
	}
	return f.Fleet
}
