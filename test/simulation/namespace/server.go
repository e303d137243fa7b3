// Package namespace is the API server as far as one namespace's Leases go, and the
// connection to it of a state machine of package claims. P is a simulation's type of process.
package namespace

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/leasename"
	"github.com/everyshard/everyshard/internal/injected/machine"
	"github.com/everyshard/everyshard/test/simulation/world"
)

// Process is a pointer to one.
type Process interface {
	comparable
	fmt.Stringer
	WallClock() int64
}

// Server has the Leases, and all that they have been.
type Server[P Process] struct {
	// History has the states of each name, oldest first, and Names has those in the order of their first creation.
	History map[string][]State[P]
	Names   []string
	// Until FullUntil, a quota refuses new Leases while there are as many as Quota.
	FullUntil time.Duration
	Quota     int
	// BusyUntil: four in five of a patched process's requests get a 429. client-go retries an unpatched one's unseen.
	BusyUntil time.Duration
	Requests  int
	// Refuses, if set, is an admission policy.
	Refuses func(writer P, next claims.Lease) bool
	// Vet sees each write of a process before it is stored, and reports whether it breaks the electors' rules.
	Vet func(writer P, before, next claims.Lease) (tampers bool)

	world *world.World
	// events has every change. That of revision n is at index n-1.
	events  []claims.Lease
	clients []*Client[P]
	// groups spares the parsing of a name at every write.
	groups map[string]claims.GroupID
}

// State is a Lease from some moment on.
type State[P Process] struct {
	claims.Lease
	At time.Duration
	// Writer is nil if no process made the change.
	Writer P
	// Tampered: the change kept to no elector's rules.
	Tampered bool
}

// NewServer returns one with no Leases.
func NewServer[P Process](w *world.World, vet func(writer P, before, next claims.Lease) bool) *Server[P] {
	return &Server[P]{History: map[string][]State[P]{}, Vet: vet, world: w, groups: map[string]claims.GroupID{}}
}

// Get returns a Lease as it is, which may be missing.
func (s *Server[P]) Get(name string) claims.Lease {
	if states := s.History[name]; len(states) > 0 && states[len(states)-1].Exists() {
		return states[len(states)-1].Lease
	}
	return claims.Lease{Name: name}
}

// List returns every Lease.
func (s *Server[P]) List() claims.Listed {
	listed := claims.Listed{ResourceVersion: uint64(len(s.events))}
	for _, name := range s.Names {
		if lease := s.Get(name); lease.Exists() {
			listed.Leases = append(listed.Leases, lease)
		}
	}
	return listed
}

// Swap writes a Lease in place of the revision that it names, or creates it.
func (s *Server[P]) Swap(next claims.Lease, writer P) (claims.Lease, machine.Outcome) {
	now := s.Get(next.Name)
	switch {
	case now.UID != next.UID || now.Exists() && now.ResourceVersion != next.ResourceVersion:
		return claims.Lease{}, machine.Conflict
	case !now.Exists() && s.world.Now < s.FullUntil && len(s.List().Leases) >= s.Quota, s.Refuses != nil && s.Refuses(writer, next):
		return claims.Lease{}, machine.Forbidden
	}
	if !next.Bare {
		next.Renewed = max(next.Renewed, writer.WallClock())
	}
	next.Abandoned, next.Bare = false, false
	return s.record(State[P]{Lease: s.stored(next), Writer: writer, Tampered: s.Vet(writer, now, next)}), machine.OK
}

// remove deletes the revision that a Lease names.
func (s *Server[P]) remove(lease claims.Lease, writer P) (claims.Lease, machine.Outcome) {
	now, missing := s.Get(lease.Name), claims.Lease{Name: lease.Name}
	switch {
	case !now.Exists():
	case now.ResourceVersion != lease.ResourceVersion:
		return claims.Lease{}, machine.Conflict
	default:
		s.record(State[P]{Lease: missing, Writer: writer, Tampered: s.Vet(writer, now, missing)})
	}
	return missing, machine.OK
}

// Put stores a Lease as a person would.
func (s *Server[P]) Put(next claims.Lease) { s.record(State[P]{Lease: s.stored(next), Tampered: true}) }

// Delete deletes one as a person would.
func (s *Server[P]) Delete(name string) {
	s.record(State[P]{Lease: claims.Lease{Name: name}, Tampered: true})
}

// stored returns a Lease as the codec would read it back.
func (s *Server[P]) stored(next claims.Lease) claims.Lease {
	if next.UID = s.Get(next.Name).UID; !next.Exists() {
		next.UID = strconv.Itoa(len(s.events))
	}
	if !next.WrittenByPatched() {
		group, known := s.groups[next.Name]
		if !known {
			group = leasename.GroupOf(next.Name)
			s.groups[next.Name] = group
		}
		next.Group, next.MaxSilence, next.Successor, next.Tied = group, 0, "", false
	}
	return next
}

func (s *Server[P]) record(next State[P]) claims.Lease {
	w, before := s.world, s.Get(next.Name)
	if s.History[next.Name] == nil {
		s.Names = append(s.Names, next.Name)
	}
	next.ResourceVersion, next.At = uint64(len(s.events)+1), w.Now
	s.History[next.Name], s.events = append(s.History[next.Name], next), append(s.events, next.Lease)

	if w.Tracing() && describe(before) != describe(next.Lease) {
		who := "someone"
		if nobody := new(P); next.Writer != *nobody {
			who = next.Writer.String()
		}
		w.Log(who + " writes " + describe(next.Lease))
	}
	s.clients = slices.DeleteFunc(s.clients, func(c *Client[P]) bool { return c.process.Dead })
	for _, c := range s.clients {
		c.watch()
	}
	return next.Lease
}

func describe(l claims.Lease) string {
	switch {
	case !l.Exists():
		return l.Name + ": missing"
	case l.Member != nil && l.Member.Shard != nil:
		return fmt.Sprintf("%s: %s is %s, as %+v", l.Name, l.Member.Identity, l.Member.State, *l.Member.Shard)
	case l.Member != nil:
		return fmt.Sprintf("%s: %s is %s", l.Name, l.Member.Identity, l.Member.State)
	case l.Holder == "":
		return fmt.Sprintf("%s: free, %s, for %q", l.Name, l.Duration, l.Successor)
	}
	return fmt.Sprintf("%s: %s, %s", l.Name, l.Holder, l.Duration)
}
