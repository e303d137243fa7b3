package simulation

import (
	"fmt"
	"slices"

	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

// checkOwner fails the schedule if another process is reconciling a key of the
// bucket that p has just started on. Buckets of different names all share keys.
func (w *world) checkOwner(p *process, b int) {
	for _, other := range w.processes {
		for c, busy := range other.busy {
			if other == p || !busy || other.names == p.names && c != b {
				continue
			}
			if reason := w.excuse(tenure{p, b}, tenure{other, c}); reason != "" {
				w.log("two owners, not promised: " + reason)
				w.result.Excused[reason] = true
				continue
			}
			w.fail(fmt.Sprintf("two owners: %s starts on bucket %d of %d while %s reconciles bucket %d of %d",
				p.name(), b, p.names.Buckets, other.name(), c, other.names.Buckets))
		}
	}
}

// imbalance says what keeps the fleet from having every bucket reconciled under the
// configured names, by patched pods whose loads are within one. It is empty if nothing does.
func (w *world) imbalance() string {
	names := w.set.updated.names()
	owned := make([]bool, names.Buckets)
	least, most := names.Buckets, 0
	for _, p := range w.processes {
		if p.names != names && (slices.Contains(p.busy, true) || slices.Contains(p.phases, ordinal.Active)) {
			return p.name() + " runs other names"
		}
		load := 0
		for b, phase := range p.phases {
			if phase == ordinal.Active && p.clock() < p.admitUntil {
				owned[b] = true
				load++
			}
		}
		if p.machine != nil {
			least, most = min(least, load), max(most, load)
		}
	}

	stock := func(p *process) bool { return p.machine == nil }
	if !slices.ContainsFunc(w.processes, func(p *process) bool { return !stock(p) }) {
		// Stock alone loses the buckets that have no pod.
		return ""
	}
	if b := slices.Index(owned, false); b >= 0 {
		return fmt.Sprintf("bucket %d has no owner", b)
	}
	if most > least+1 {
		return fmt.Sprintf("one pod has %d buckets and another %d", most, least)
	}
	return ""
}
