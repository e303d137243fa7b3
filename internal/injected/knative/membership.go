package knative

import (
	"sync"

	"github.com/everyshard/everyshard/internal/injected/gate"
	"github.com/everyshard/everyshard/internal/injected/report"
)

// membership is a process's part in its fleet, shared by its controllers.
type membership[U comparable] struct {
	gates *gate.Group[U]
	// ended is closed once another membership may take its place.
	ended chan struct{}
}

// membershipID names one pod in one fleet.
type membershipID struct {
	namespace string
	fleet     report.Fleet
	ordinal   int
}

// memberships holds the memberships of one mode. Each set is global because a program may
// build several contexts for one component, and two memberships with one ID would
// each take the other for its replacement.
type memberships[U comparable] struct {
	mu   sync.Mutex
	byID map[membershipID]*membership[U]
}

// join adds a controller to the running membership, or to a new one that it starts with run.
func (all *memberships[U]) join(id membershipID, run func(*gate.Group[U]), c gate.Controller[U]) (*membership[U], *gate.Gate[U]) {
	for {
		all.mu.Lock()
		m := all.byID[id]
		if m == nil {
			m = &membership[U]{gate.NewGroup[U](), make(chan struct{})}
			all.byID[id] = m
			go func() {
				run(m.gates)
				all.mu.Lock()
				delete(all.byID, id)
				all.mu.Unlock()
				close(m.ended)
			}()
		}
		all.mu.Unlock()

		if g := m.gates.Add(c); g != nil {
			return m, g
		}
		<-m.ended
	}
}

// leave takes out a controller whose workers have returned.
func (m *membership[U]) leave(g *gate.Gate[U]) {
	if last := m.gates.Remove(g); last {
		<-m.ended
	}
}
