package leases

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// FencePrefix begins the name of every Lease of a [Fence].
const FencePrefix = "everyshard-cluster."

// WantKey is what stands for one of those Leases in [Shard.Wants].
func WantKey(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

// Fence is one process's side of a fleet in which each process works out for itself which
// units are its own. Their views differ while something changes, and the fence keeps
// them from working on one unit at once. It is not safe for concurrent use.
//
// Nothing else reads its Leases, so its claims are [Claim.Tied]: heartbeats are all that
// it writes at rest, however many units there are.
type Fence struct {
	core
	// failover: it takes a missing process's units, and so runs none without a claim.
	failover bool

	// units is sorted by name, and has one for each Lease that is assigned or exists.
	units []*fenced
	assignment
	// barred: a list was forbidden, and none has succeeded. listedAt is when the first did.
	barred   bool
	listedAt time.Duration
	// silentUntil is when this process last had a slot and no good heartbeat.
	silentUntil time.Duration
	// room is how many more requests may be sent for units, and retryAt the latest time given to one that failed.
	room    int
	retryAt time.Duration
}

// Assign tells a [Fence] how the process sees the fleet from now on.
type Assign struct {
	// Shard is its own, and owns nothing unless it is from 0 to Shards-1.
	Shard, Shards int
	// Homes has each unit's shard. The names begin with [FencePrefix], and differ after their last dot.
	Homes map[string]int
	// AllFenced: every process of the fleet runs a fence. Otherwise a shard with no member may be working all the same.
	AllFenced bool
}

func (Assign) event() {}

// NewFence returns the fence of a process that has just started. Its first event should be an [Assign].
func NewFence(config Config, failover bool) *Fence {
	f := &Fence{failover: failover, listedAt: Never, room: window, assignment: assignment{heardAt: map[int]time.Duration{}, renewed: map[string]bool{}}}
	f.core = newCore(config, f.noteChange)
	return f
}

// Step applies an event at the given time, which never goes back.
func (f *Fence) Step(now time.Duration, event Event) Output {
	f.beginStep(now)
	if f.slot.joined() && !f.beating() {
		f.silentUntil = now
	}
	switch event := event.(type) {
	case Assign:
		f.assign(event)
	case Answered:
		f.noteAnswer(f.answered(event), event)
	case Drained:
		f.unit(event.Unit).drained()
	case Stuck:
		f.unit(event.Unit).stuck = true
	case Listed:
		f.listed(event)
		f.noteList(event)
	default:
		f.apply(event)
	}

	f.list()
	if f.view.listed {
		f.checkSlot()
		// After an outage of the API server everyone is silent. They get time to write again.
		if f.beating() && f.reached(f.silentUntil+f.config.RetryPeriod) {
			f.markSilent()
		}
	}
	f.survey()
	for _, u := range f.units {
		f.check(u)
		f.act(u)
		f.publish(u.Name, u.phase, f.admitUntil(u))
	}
	if f.view.listed {
		// Marking the slot frees every claim at once, however many releases there is time for.
		f.writeSlot(Member{Shard: f.shard}, f.stopping && !slices.ContainsFunc(f.units, (*fenced).working))
	}
	f.forget()
	return f.finish(f.released)
}

// beating reports whether the process has a slot, and a heartbeat that can vouch for a claim.
func (f *Fence) beating() bool {
	return f.slot.joined() && f.now < f.slot.beatAt+f.config.RenewDeadline
}

func (f *Fence) assign(a Assign) {
	for _, name := range slices.Sorted(maps.Keys(a.Homes)) {
		f.unit(name)
	}
	if a.Shard >= a.Shards {
		a.Shard = -1
	}
	var wants []string
	for _, u := range f.units {
		if u.home, u.assigned = a.Homes[u.Name]; u.assigned && u.home == a.Shard {
			wants = append(wants, u.key)
		}
	}
	f.shard, f.allFenced, f.surveyed = &Shard{Index: a.Shard, Of: a.Shards, Wants: strings.Join(wants, " ")}, a.AllFenced, false
}

// unit returns the one with that name, which is made if it is new.
func (f *Fence) unit(name string) *fenced {
	i, found := slices.BinarySearchFunc(f.units, name, func(u *fenced, name string) int { return strings.Compare(u.Name, name) })
	if !found {
		f.units = slices.Insert(f.units, i, &fenced{entry: f.view.entry(name), key: WantKey(name), dueSince: Never, spareSince: Never})
	}
	return f.units[i]
}

// forget drops the units of which nothing is left, or they would pile up where clusters come and go.
func (f *Fence) forget() {
	f.units = slices.DeleteFunc(f.units, func(u *fenced) bool {
		if u.assigned || u.Exists() || u.working() || u.outstanding || f.now < u.displacedUntil() {
			return false
		}
		i, _ := f.view.find(u.Name)
		f.view.leases = slices.Delete(f.view.leases, i, i+1)
		return true
	})
}

func (f *Fence) released() bool {
	return !slices.ContainsFunc(f.units, func(u *fenced) bool { return u.outstanding || f.holds(u.entry) })
}
