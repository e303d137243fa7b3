package traces

import (
	"cmp"

	"github.com/everyshard/everyshard/internal/injected/machine"
)

const heartbeats = "heartbeats"

var (
	verbNames    = [...]string{machine.Read: "reads", machine.Write: "writes", machine.Delete: "deletes", machine.List: "lists"}
	outcomeNames = map[machine.Outcome]string{machine.Conflict: "conflict", machine.Forbidden: "forbidden", machine.Failed: "failed"}
)

// connection is what lies between a process and the API server.
type connection[L any] struct {
	requests []machine.Request[L]
	answers  []machine.Event
	// inputs are the mode's own events, which come from watches of other objects than Leases.
	inputs []machine.Event
	// The watch, once it has begun, has brought the server's history up to the index watched.
	watching bool
	watched  int

	// faults has the outcomes that requests are given. A kind with no Lease stands for every Lease.
	faults map[requestKind]machine.Outcome
	// held says which of "requests", "answers", "watch" and "inputs" are held back.
	held map[string]bool
	// lastOutcome is how the last request of each kind ended. tally counts the requests, by the words that are printed.
	lastOutcome map[requestKind]machine.Outcome
	tally       map[string]int
}

// requestKind is a verb and a Lease, by the names that scripts have for them.
type requestKind struct{ verb, lease string }

func newConnection[L any]() connection[L] {
	return connection[L]{faults: map[requestKind]machine.Outcome{}, held: map[string]bool{}, lastOutcome: map[requestKind]machine.Outcome{}, tally: map[string]int{}}
}

func (c *connection[L]) cut() {
	for _, verb := range verbNames {
		c.faults[requestKind{verb: verb}] = machine.Failed
	}
	c.held["watch"], c.held["inputs"] = true, true
}

func (c *connection[L]) heal() {
	clear(c.faults)
	clear(c.held)
}

// sendRequest passes the oldest request to the server, and reports whether there was one.
func (p *process[U, L]) sendRequest() bool {
	if len(p.requests) == 0 || p.held["requests"] {
		return false
	}
	r, server := shift(&p.requests), &p.fleet.server
	kind := requestKind{verbNames[r.Verb], p.fleet.shortName(r.Name)}
	outcome := cmp.Or(p.faults[kind], p.faults[requestKind{verb: kind.verb}])
	var answer machine.Event
	switch {
	case r.Verb == machine.List && outcome == machine.OK:
		answer = server.list()
	case r.Verb == machine.List:
		answer = machine.Listed[L]{Outcome: outcome}
	case outcome == machine.OK:
		answered := server.answer(r)
		answer, outcome = answered, answered.Outcome
	default:
		answer = machine.Answered[L]{Name: r.Name, Outcome: outcome}
	}
	p.answers = append(p.answers, answer)
	p.printRequest(r, kind, outcome)
	return true
}

// nextArrival returns the next answer or watch event that is not held back, or nil.
func (p *process[U, L]) nextArrival() machine.Event {
	switch history := p.fleet.server.history; {
	case len(p.answers) > 0 && !p.held["answers"]:
		answer := shift(&p.answers)
		if listed, isList := answer.(machine.Listed[L]); isList && listed.Outcome == machine.OK {
			p.watching, p.watched = true, int(listed.ResourceVersion)
		}
		return answer
	case len(p.inputs) > 0 && !p.held["inputs"]:
		return shift(&p.inputs)
	case p.watching && p.watched < len(history) && !p.held["watch"]:
		p.watched++
		return machine.Watched[L]{Lease: history[p.watched-1]}
	}
	return nil
}

// printRequest prints a request if it changed a Lease, or ended otherwise than the last of its kind.
func (p *process[U, L]) printRequest(r machine.Request[L], kind requestKind, outcome machine.Outcome) {
	f, counted := p.fleet, kind.verb
	line, routine := kind.verb+" "+kind.lease, r.Verb != machine.Delete
	switch r.Verb {
	case machine.List:
		line = "lists the Leases"
	case machine.Write:
		if change := f.describe(f.server.base(r), r.Lease); change != "" {
			line, routine = line+": "+change, false
		} else {
			line = "renews " + kind.lease
		}
		if f.heartbeat(r.Name) {
			counted = heartbeats
		}
	}

	if outcome != machine.OK {
		line, counted = line+" -> "+outcomeNames[outcome], outcomeNames[outcome]+"-"+counted
	}
	if outcome == machine.OK && !routine || outcome != p.lastOutcome[kind] || f.verbose {
		p.say(line)
	}
	p.lastOutcome[kind] = outcome
	p.tally[counted]++
}

func shift[T any](queue *[]T) (first T) {
	first, *queue = (*queue)[0], (*queue)[1:]
	return first
}
