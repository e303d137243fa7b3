package knative

import (
	"sync"

	"github.com/everyshard/everyshard/internal/injected/gate"
	"github.com/everyshard/everyshard/internal/injected/knative/bucket"
	"github.com/everyshard/everyshard/internal/injected/member"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

// membership is a process's part in its fleet, shared by its controllers.
type membership struct {
	gates *gate.Group[*bucket.Bucket]
	// ended is closed once another membership may take its place.
	ended chan struct{}
}

// membershipID names one pod in one fleet.
type membershipID struct {
	namespace string
	fleet     ordinal.FleetID
	ordinal   int
}

// memberships holds those that run. It is global because a program may build several
// contexts for one component, and two memberships with one ID would each take the
// other for its replacement.
var memberships = struct {
	sync.Mutex
	byID map[membershipID]*membership
}{byID: map[membershipID]*membership{}}

// join adds a controller to the running membership, or to a new one.
func join(config member.Config, c gate.Controller[*bucket.Bucket]) (*membership, *gate.Gate[*bucket.Bucket]) {
	id := membershipID{config.Namespace, config.Fleet, config.Pod.Ordinal}
	for {
		memberships.Lock()
		m := memberships.byID[id]
		if m == nil {
			m = &membership{gate.NewGroup[*bucket.Bucket](), make(chan struct{})}
			memberships.byID[id] = m
			go func() {
				member.Run(config, m.gates, func(names ordinal.Names) []*bucket.Bucket { return mustSet(names.List()).Buckets() })
				memberships.Lock()
				delete(memberships.byID, id)
				memberships.Unlock()
				close(m.ended)
			}()
		}
		memberships.Unlock()

		if g := m.gates.Add(c); g != nil {
			return m, g
		}
		<-m.ended
	}
}

// leave takes out a controller whose workers have returned.
func (m *membership) leave(g *gate.Gate[*bucket.Bucket]) {
	if last := m.gates.Remove(g); last {
		<-m.ended
	}
}
