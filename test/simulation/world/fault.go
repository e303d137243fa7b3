package world

import (
	"slices"
	"time"
)

// LongestFault is the longest that a fault lasts.
const LongestFault = 4 * LeaseDuration

// Fault is something that goes wrong for a time, for one process or for all.
type Fault struct {
	Name   string
	Inject func(p *Process, length time.Duration)
}

// Faults are those of processes and of the API server. A simulation adds those of its
// pods and its Leases.
var Faults = []Fault{
	{"freeze", (*Process).Freeze},
	{"one pod cut off", (*Process).Cut},
	{"all pods cut off", func(p *Process, length time.Duration) {
		for _, each := range p.world.processes {
			each.Cut(length)
		}
	}},
	{"ambiguous writes", func(p *Process, length time.Duration) { p.FlakyUntil = p.troubledFor(length) }},
	{"throttling", func(p *Process, length time.Duration) { p.ThrottledUntil = p.troubledFor(length) }},
	{"watch stalled", func(p *Process, length time.Duration) { p.DeafUntil = max(p.DeafUntil, p.world.Now+length) }},
	{"every compare-and-swap lost", (*Process).LoseWrites},
	{"Leases forbidden", func(p *Process, length time.Duration) { p.world.Forbid(length) }},
	{"writes refused", func(p *Process, length time.Duration) {
		p.world.RefuseWrites(Refusal(p.world.IntN(int(refusals))), length)
	}},
	{"slow writes", func(p *Process, length time.Duration) {
		p.world.SlowWrites(p.world.Soonest(p.world.Between(RetryPeriod/2, 2*RetryPeriod)), length)
	}},
	{"stuck reconcile", ofActiveUnit(func(h *Hold, length time.Duration) { h.Prolong(LeaseDuration+length, h.Process.world.Chance(0.5)) })},
	{"slow key", ofActiveUnit(func(h *Hold, length time.Duration) {
		h.SlowKey(h.Process.world.Between(shortTask, LeaseDuration), 2*length)
	})},
}

func ofActiveUnit(inject func(*Hold, time.Duration)) func(*Process, time.Duration) {
	return func(p *Process, length time.Duration) {
		if active := slices.DeleteFunc(slices.Clone(p.holds), func(h *Hold) bool { return h.Phase != Active }); len(active) > 0 {
			inject(active[p.world.IntN(len(active))], length)
		}
	}
}

// LoseWrites makes all the process's writes conflict.
func (p *Process) LoseWrites(length time.Duration) { p.UnluckyUntil = p.troubledFor(length) }

// Forbid answers every request for a Lease with 403.
func (w *World) Forbid(length time.Duration) {
	w.Server.ForbidsUntil = max(w.Server.ForbidsUntil, w.Now+length)
}

// RefuseWrites ends every write of a Lease in the same way.
func (w *World) RefuseWrites(why Refusal, length time.Duration) {
	w.Log("writes get " + why.String())
	w.Server.Refusal, w.Server.RefusesUntil = why, max(w.Server.RefusesUntil, w.Now+length)
}

// SlowWrites makes every write of a Lease take the given time.
func (w *World) SlowWrites(each, length time.Duration) {
	w.Log("writes take " + each.Round(time.Millisecond).String())
	w.Server.WriteTime, w.Server.SlowUntil = each, max(w.Server.SlowUntil, w.Now+length)
}

// Plague injects faults at about the given interval, until the calm.
func (w *World) Plague(interval time.Duration, faults []Fault) {
	w.After(w.Between(0, 2*interval), func() {
		if w.Calm {
			return
		}
		if len(w.processes) > 0 {
			p, fault := w.processes[w.IntN(len(w.processes))], faults[w.IntN(len(faults))]
			length := w.Between(0, 2*LeaseDuration)
			if w.Chance(0.2) {
				length = w.Between(0, LongestFault)
			}
			w.Note(fault.Name)
			if w.Tracing() {
				w.Log("  on " + p.Name + " for " + length.Round(time.Millisecond).String())
			}
			fault.Inject(p, length)
		}
		w.Plague(interval, faults)
	})
}
