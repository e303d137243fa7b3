package simulation

import (
	"fmt"
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

// The operator follows the manual. While stock pods may run, it does not scale up,
// change the names, turn on failover or run more replicas than buckets; and it
// rolls back only a fleet that is at rest.

const maxReplicas = 6

func (w *world) begin() {
	s := &w.set
	replicas := 1 + w.random.IntN(maxReplicas-1)
	t := template{buckets: w.pickBuckets(), port: ":80"}
	s.want, s.parallel, s.readable = ordinal.Range{End: replicas}, w.chance(0.5), w.chance(0.4)
	if w.chance(0.3) {
		t.declared = replicas
	}
	if w.chance(0.3) {
		t.stock, t.buckets = true, max(t.buckets, replicas)
	} else {
		t.failover = w.chance(0.3)
	}
	if !t.failover && w.chance(0.05) {
		w.note("Leases forbidden from the start")
		w.forbid(w.between(0, 3*leaseDuration))
	}
	s.current, s.updated = t, t
	if w.trace != nil {
		w.log(fmt.Sprintf("%d replicas, parallel %t, StatefulSet readable %t", replicas, s.parallel, s.readable))
	}
	w.resync()

	if w.chance(0.9) {
		w.scheduleFault(w.between(3*time.Second, 20*time.Second))
	}
	w.after(w.between(0, 2*leaseDuration), func() { w.operate(1 + w.random.IntN(4)) })
}

func (w *world) pickBuckets() int { return 1 + w.random.IntN(12) }

// operate makes the given number of changes, then lets the fleet settle.
func (w *world) operate(changes int) {
	if changes == 0 {
		w.settle()
		return
	}
	next := func() { w.after(w.between(0, 2*leaseDuration), func() { w.operate(changes - 1) }) }
	switch s := &w.set; {
	case s.updated.stock || s.current.stock:
		w.whenSteady(func() { w.operateMixed(next) })
	case w.chance(0.1) && s.want.Start == 0 && s.want.End <= s.updated.buckets && !s.updated.failover:
		w.rollBack(next)
	default:
		w.operatePatched()
		next()
	}
}

func (w *world) operateMixed(next func()) {
	s := &w.set
	patched := s.updated
	patched.stock = false
	switch canary := s.partition > 0; {
	case canary && w.chance(0.3):
		w.rollBack(next)
		return
	case s.readable && !s.parallel && s.want.End > max(1, s.partition) && w.chance(0.4):
		w.note("scale down beside stock")
		s.want.End--
	case !canary && s.want.End > 1 && w.chance(0.6):
		w.note("canary")
		s.current, s.updated, s.partition = s.updated, patched, 1+w.random.IntN(s.want.End-1)
		if s.lowFirst = (s.readable || patched.declared > 0) && w.chance(0.5); s.lowFirst {
			w.note("a lower pod patched first")
		}
	default:
		w.note("roll out the patch")
		s.updated, s.partition, s.lowFirst = patched, 0, false
		w.edited()
		w.whenSteady(func() {
			s.current = patched
			next()
		})
		return
	}
	w.edited()
	next()
}

// rollBack goes back to stock if the fleet comes to rest soon.
func (w *world) rollBack(next func()) {
	s := &w.set
	w.when(func() bool { return s.steady() && w.imbalance() == "" && w.homesAtHome() }, 2*leaseDuration, next, func() {
		w.note("roll back")
		s.updated.stock, s.partition, s.lowFirst = true, 0, false
		s.current = s.updated
		w.edited()
		next()
	})
}

func (w *world) operatePatched() {
	s := &w.set
	t := s.updated
	switch w.random.IntN(12) {
	case 0, 1, 2, 3:
		w.note("scale")
		s.want.End = s.want.Start + w.random.IntN(maxReplicas+1)
	case 4:
		w.note("move ordinals.start")
		start := w.random.IntN(4)
		s.want = ordinal.Range{Start: start, End: start + s.want.Len()}
	case 5, 6:
		w.note("change the bucket count")
		t.buckets = w.pickBuckets()
	case 7:
		w.note("change the port")
		t.port += "0"
	case 8:
		w.note("switch failover")
		t.failover = !t.failover
	case 9:
		w.note("switch access to the StatefulSet")
		s.readable = !s.readable
	case 10:
		w.note("change the timings or the declared count")
		t.longLease, t.declared = !t.longLease, w.random.IntN(2)*s.want.Len()
	case 11:
		w.note("malformed variable")
		t.misconfigured = true
	}
	s.current, s.updated = t, t
	w.edited()
}

// settle ends the faults, corrects what the pods would be logging errors about,
// and requires the fleet to come to rest with every bucket owned.
func (w *world) settle() {
	w.calm = true
	w.log("* faults stop")
	s := &w.set
	if s.want.Len() == 0 {
		s.want.End++
	}
	t := &s.updated
	t.misconfigured = t.misconfigured && t.stock
	if !s.current.stock {
		s.readable = s.readable || s.want.Start > 0 && !t.failover
		if !s.readable && !t.failover && t.declared > s.want.End {
			t.declared = s.want.End
		}
		s.current = *t
	}
	w.edited()

	// The longest fault and a rollout must end first.
	w.whenSteady(func() {
		atRest := func() bool { return w.now-w.lastChange > longLease+retryPeriod && w.imbalance() == "" }
		giveUp := func() { w.fail("the fleet does not come to rest: " + w.imbalance()) }
		w.when(atRest, longestFault+absenceGrace+4*longLease, giveUp, func() { w.finished = true })
	})
}

func (w *world) whenSteady(then func()) {
	w.when(w.set.steady, time.Hour, func() { w.fail("the StatefulSet never becomes steady") }, then)
}

// when polls a condition, and runs then if it comes true in time and otherwise if not.
func (w *world) when(condition func() bool, patience time.Duration, otherwise, then func()) {
	switch {
	case condition():
		then()
	case patience <= 0:
		otherwise()
	default:
		w.after(time.Second, func() { w.when(condition, patience-time.Second, otherwise, then) })
	}
}

// homesAtHome reports whether every pod runs its home, and the record has no older names.
func (w *world) homesAtHome() bool {
	if record := w.server.lease.Record; record != nil && record.Names != w.set.updated.names() {
		return false
	}
	return !slices.ContainsFunc(w.processes, func(p *process) bool {
		return p.names != w.set.updated.names() || !p.busy[p.pod.ordinal]
	})
}
