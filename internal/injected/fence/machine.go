package fence

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/machine"
)

// Prefix begins the name of every unit's Lease.
const Prefix = "everyshard-cluster."

// WantKey is what stands for a unit's Lease in [claims.Shard.Wants].
func WantKey(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

// Machine is one process's side of the fence. It is not safe for concurrent use.
type Machine struct {
	claims.Core
	// With failover, the process takes the units of a missing one, and so runs no unit without a claim.
	failover bool
	// partCount is how many parts a unit can be divided into. divisible has the wholes that have parts.
	partCount int
	divisible []*unit

	// units is sorted by name, and has a unit for each Lease that is assigned or exists.
	units []*unit
	// visited has the units that the last step looked at.
	visited []*unit
	assignment
	leaving leaving
	// neverAllowed means that a list was forbidden and none has succeeded. firstListAt is when the first one did.
	neverAllowed bool
	firstListAt  time.Duration
	// silentUntil is the last time that this process's own heartbeats were failing.
	// It judges no peer until a retry period after that.
	silentUntil time.Duration
	// room is how many more requests may be sent for units, and lastRetryAt is the end of the queue of failed ones.
	room        int
	lastRetryAt time.Duration
}

// Assign tells the machine how the process sees the fleet from now on.
type Assign struct {
	machine.Input
	// Shard is the process's own. It owns nothing unless that is from 0 to Shards-1.
	Shard, Shards int
	// ShardOf has each unit's shard. The names begin with [Prefix], and differ after their last dot.
	ShardOf map[string]int
	// AllPatched means that every process runs a fence. Otherwise a shard with no member may be working all the same.
	AllPatched bool
	// Split has the units that should be divided. PartShards has the shard of each part, and as many as [New] was told.
	Split      map[string]bool
	PartShards []int
	// Cold has the units that the process is not ready for. It asks no holder for those, or for their parts: see [Status.Warming].
	Cold map[string]bool
}

// New returns the machine of a process that has just started. Its first event must be an [Assign].
// A unit can be divided into so many parts. With none, the machine is that of release 0.2.0.
func New(config claims.Config, failover bool, parts int) *Machine {
	m := &Machine{failover: failover, partCount: parts, firstListAt: machine.Never, room: window}
	m.heardAt, m.seenRenewed = map[int]time.Duration{}, map[string]bool{}
	m.Core = claims.NewCore(config, func(l claims.Lease) bool { return strings.HasPrefix(l.Name, Prefix) }, m.noteChange)
	return m
}

// Step applies an event at the given time, which never goes back.
func (m *Machine) Step(now time.Duration, event machine.Event) claims.Output {
	m.BeginStep(now)
	if m.Joined() && !m.beating() {
		m.silentUntil = now
	}
	switch event := event.(type) {
	case Assign:
		m.assign(event)
	case claims.Answered:
		m.noteAnswer(m.ApplyAnswer(event), event)
	case claims.Drained:
		for _, name := range event.Units {
			m.unit(name).noteDrained()
		}
	case claims.Stuck:
		u := m.unit(event.Unit)
		u.stuck, u.holdup = true, event.Task
	case claims.Listed:
		m.Apply(event)
		m.noteList(event.Outcome)
	default:
		m.Apply(event)
	}

	m.ListIfDue()
	if m.HasListed {
		m.CheckSlot()
		// After an outage of the API server every member is silent, so the others get time to write again.
		if m.beating() && m.DueElseWake(m.silentUntil+m.RetryPeriod) {
			m.MarkSilent()
		}
	}
	m.survey()
	m.visited = m.unitsToVisit()
	for _, u := range m.visited {
		m.updatePhase(u)
		m.requestIfNeeded(u)
		m.Publish(u.Name, u.phase, m.admitUntil(u))
	}
	if m.HasListed {
		// Marking the slot as gone frees every claim at once, however few releases there is time for.
		m.WriteSlot(m.member(), m.Stopping && !slices.ContainsFunc(m.visited, (*unit).working))
	}
	if !m.Stopping {
		m.forgetParts()
		m.forgetRemoved()
	}
	return m.FinishStep(m.released)
}

// member is what the process says of its units in its slot.
func (m *Machine) member() (self claims.Member) {
	var stopped, warming []string
	for _, u := range m.visited {
		if m.isWarming(u) {
			warming = append(warming, u.key)
		}
		if u.stuck && !m.isOwn(u) {
			self.Holdups = append(self.Holdups, claims.Holdup{Lease: u.Name, Task: u.holdup})
		}
		if u.stuck && u.phase == machine.Draining && !m.shouldKeep(u) {
			stopped = append(stopped, u.key)
		}
	}
	shard := *m.shard
	shard.Stopped, shard.Warming, self.Shard = strings.Join(stopped, " "), strings.Join(warming, " "), &shard
	return self
}

// beating reports whether the process has a slot, and a heartbeat that is young enough to vouch for a claim.
func (m *Machine) beating() bool { return m.Joined() && m.Now < m.BeatAt()+m.RenewDeadline }

func (m *Machine) assign(a Assign) {
	for _, name := range slices.Sorted(maps.Keys(a.ShardOf)) {
		if u := m.unit(name); a.Split[name] || u.RightfulHolder() == Divided {
			m.addParts(u)
		}
	}
	if a.Shard >= a.Shards {
		a.Shard = -1
	}
	for _, u := range m.units {
		u.shard, u.assigned = a.ShardOf[u.Name]
		u.split, u.cold = u.assigned && a.Split[u.Name], a.Cold[u.Name]
	}
	m.shard, m.surveyed = &claims.Shard{Index: a.Shard, Of: a.Shards, Parts: m.partCount > 0}, false
	m.allPatched, m.partShards = a.AllPatched, a.PartShards
}

// unit returns the unit with that name, and adds it if it is new.
func (m *Machine) unit(name string) *unit {
	i, found := slices.BinarySearchFunc(m.units, name, func(u *unit, name string) int { return strings.Compare(u.Name, name) })
	if !found {
		m.units = slices.Insert(m.units, i, &unit{Entry: m.Entry(name), key: WantKey(name), claimlessSince: machine.Never, spareSince: machine.Never})
	}
	return m.units[i]
}

// forgetRemoved drops the units of which nothing is left, or they would pile up where clusters come and go.
func (m *Machine) forgetRemoved() {
	removed := map[*claims.Entry]bool{}
	m.units = slices.DeleteFunc(m.units, func(u *unit) bool {
		if u.assigned || u.working() || u.hasOtherForm() || !u.Forgettable(m.Now) {
			return false
		}
		removed[u.Entry] = true
		return true
	})
	if m.visited = m.units; len(removed) > 0 {
		m.Forget(m.Now, func(e *claims.Entry) bool { return !removed[e] })
	}
}
