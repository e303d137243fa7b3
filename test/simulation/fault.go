package simulation

import (
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

const longestFault = absenceGrace + leaseDuration

// scheduleFault keeps faults coming, at about the given interval, until the calm.
func (w *world) scheduleFault(interval time.Duration) {
	w.after(w.between(0, 2*interval), func() {
		if w.calm {
			return
		}
		if len(w.processes) > 0 {
			w.inject(w.processes[w.random.IntN(len(w.processes))])
		}
		w.scheduleFault(interval)
	})
}

func (w *world) inject(p *process) {
	length := w.between(0, 2*leaseDuration)
	if w.chance(0.15) {
		length = w.between(0, longestFault)
	}
	until := w.now + length
	on := func(fault string) {
		w.note(fault)
		if w.trace != nil {
			w.log("  on " + p.name() + " for " + length.Round(time.Millisecond).String())
		}
	}

	switch w.random.IntN(16) {
	case 0:
		on("kill -9")
		p.kill()
	case 1:
		on("node down")
		p.pod.downUntil = until
		p.kill()
	case 2:
		on("crash loop")
		p.pod.crashes = 3
		p.kill()
	case 3:
		if p.machine != nil {
			on("pod deleted")
			w.remove(p.pod)
		}
	case 4, 5:
		if !p.frozen() && p.machine != nil {
			if w.chance(0.3) {
				length = w.between(absenceGrace, longestFault)
			}
			on("freeze")
			p.freeze(length)
		}
	case 6, 7:
		on("one pod cut off")
		p.cut(until)
	case 8:
		on("all pods cut off")
		for _, each := range w.processes {
			each.cut(until)
		}
	case 9:
		on("ambiguous writes")
		p.flakyUntil = until
	case 10:
		on("throttling")
		p.throttledUntil = until
	case 11:
		on("watch expired")
		p.deafUntil = until
	case 12:
		w.disturbAccess(length)
	default:
		w.disturbLease(length)
	}
}

// maybeStall now and then freezes a process that has just sent a claim. A freeze at
// a random time would almost never fall between a write and its answer.
func (p *process) maybeStall(request *ordinal.Request) {
	w, base := p.world, request.Base.Record
	if !w.calm && base != nil && request.Write != nil && !slices.Equal(base.Holders, request.Write.Holders) && w.chance(0.01) {
		w.note("freeze with a write in flight")
		p.freeze(w.between(0, 2*leaseDuration))
	}
}

func (p *process) cut(until time.Duration) {
	p.cutUntil, p.hangs = max(p.cutUntil, until), p.world.chance(0.5)
	p.pod.cutUntil = p.cutUntil
}

func (w *world) disturbAccess(length time.Duration) {
	if w.chance(0.5) {
		w.note("Lease oversized")
		w.server.fullUntil = w.now + length
	} else if !w.server.forbidden {
		w.note("Leases forbidden")
		w.forbid(length)
	}
}

func (w *world) forbid(length time.Duration) {
	w.server.forbidden = true
	w.after(length, func() {
		w.log("Leases are allowed")
		w.server.forbidden = false
	})
}

func (w *world) disturbLease(length time.Duration) {
	lease := w.server.lease
	if lease.Content != ordinal.Valid {
		return
	}
	switch w.random.IntN(8) {
	case 0, 1, 2:
		w.note("Lease deleted")
		w.lose(ordinal.Missing)
	case 3, 4:
		w.note("Lease corrupted")
		w.lose(ordinal.Corrupt)
	case 5:
		w.note("Lease of a newer version")
		w.lose(ordinal.UnknownVersion)
		w.after(length, func() {
			w.log("the newer Lease is deleted")
			w.lose(ordinal.Missing)
		})
	default:
		w.note("Lease edited by another client")
		w.store(ordinal.Valid, lease.Record)
	}
}

func (w *world) lose(content ordinal.Content) {
	w.server.losses = append(w.server.losses, w.now)
	w.store(content, nil)
}
