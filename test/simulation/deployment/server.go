package deployment

import (
	"fmt"
	"strconv"
	"time"

	"github.com/everyshard/everyshard/internal/injected/leases"
)

// server is the API server, as far as one namespace's Leases go.
type server struct {
	leases map[string]*lease
	// names has them in the order of their first creation.
	names []string
	// events has every change. That of revision n is at index n-1.
	events []leases.Lease
	// fullUntil: a quota refuses new Leases.
	fullUntil time.Duration
	requests  int
}

// lease is the states that a name has had, oldest first.
type lease []state

type state struct {
	leases.Lease
	at time.Duration
	// writer is nil if no process made the change.
	writer *process
	// tampered: the change kept to no elector's rules.
	tampered bool
}

// get returns a Lease as it is, which may be missing.
func (s *server) get(name string) leases.Lease {
	if l := s.leases[name]; l != nil && (*l)[len(*l)-1].Exists() {
		return (*l)[len(*l)-1].Lease
	}
	return leases.Lease{Name: name}
}

// swap writes a Lease in place of the revision that it names, or creates it.
func (c *cluster) swap(next leases.Lease, writer *process) (leases.Lease, leases.Outcome) {
	switch now := c.get(next.Name); {
	case now.UID != next.UID || now.Exists() && now.Revision != next.Revision:
		return leases.Lease{}, leases.Conflict
	case !now.Exists() && c.Now < c.fullUntil:
		return leases.Lease{}, leases.Failed
	}
	c.checkTakeover(next.Name, writer)
	next.Renewed, writer.wroteAt = int64(len(c.events)+1), c.Now
	return c.put(next, writer), leases.OK
}

// put stores a Lease, which reads back as the codec would have it.
func (c *cluster) put(next leases.Lease, writer *process) leases.Lease {
	if next.UID = c.get(next.Name).UID; !next.Exists() {
		next.UID = strconv.Itoa(len(c.events))
	}
	if !next.WrittenByUs() {
		next.Group, next.Silence, next.Successor = leases.GroupByName(next.Name), 0, ""
	}
	return c.record(next, writer)
}

func (c *cluster) delete(name string) { c.record(leases.Lease{Name: name}, nil) }

func (c *cluster) record(next leases.Lease, writer *process) leases.Lease {
	before, l := c.get(next.Name), c.leases[next.Name]
	if l == nil {
		l = new(lease)
		c.leases[next.Name], c.names = l, append(c.names, next.Name)
	}
	next.Revision = uint64(len(c.events) + 1)
	// A stock pod that has failed to renew releases the Lease, whoever has it by then.
	wronglyReleased := writer != nil && writer.member == nil && next.Holder == "" && !writer.named(before.Holder)
	*l = append(*l, state{next, c.Now, writer, writer == nil || wronglyReleased})
	c.events = append(c.events, next)

	if c.Tracing() && describe(before) != describe(next) {
		who := "someone"
		if writer != nil {
			who = writer.Name
		}
		c.Log(who + " writes " + describe(next))
	}
	for _, p := range c.processes {
		if p.member != nil {
			p.watch()
		}
	}
	return next
}

func (s *server) list() leases.Listed {
	listed := leases.Listed{Revision: uint64(len(s.events))}
	for _, name := range s.names {
		if lease := s.get(name); lease.Exists() {
			listed.Leases = append(listed.Leases, lease)
		}
	}
	return listed
}

func describe(l leases.Lease) string {
	switch {
	case !l.Exists():
		return l.Name + ": missing"
	case l.Member != nil:
		return fmt.Sprintf("%s: %s is %s", l.Name, l.Member.Identity, l.Member.State)
	case l.Holder == "":
		return fmt.Sprintf("%s: free, %s, for %q", l.Name, l.Duration, l.Successor)
	}
	return fmt.Sprintf("%s: %s, %s", l.Name, l.Holder, l.Duration)
}
