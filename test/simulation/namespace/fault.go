package namespace

import (
	"time"

	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/test/simulation/world"
)

// Faults are those of the namespace and its Leases.
func (s *Server[P]) Faults() []world.Fault {
	w := s.world
	of := func(name string, inject func(time.Duration)) world.Fault {
		return world.Fault{Name: name, Inject: func(_ *world.Process, length time.Duration) { inject(length) }}
	}
	ofLease := func(name string, inject func(claims.Lease)) world.Fault {
		return of(name, func(time.Duration) {
			if existing := s.List().Leases; len(existing) > 0 {
				inject(existing[w.IntN(len(existing))])
			}
		})
	}
	return []world.Fault{
		of("brief 403", func(time.Duration) { w.Forbid(w.Between(0, world.RetryPeriod)) }),
		of("quota reached", func(length time.Duration) { s.FullUntil, s.Quota = max(s.FullUntil, w.Now+length), 0 }),
		of("four in five throttled", func(length time.Duration) { s.BusyUntil = max(s.BusyUntil, w.Now+length) }),
		ofLease("Lease deleted", func(l claims.Lease) { s.Delete(l.Name) }),
		ofLease("Lease edited", func(l claims.Lease) {
			switch w.IntN(3) {
			case 0:
				l.Holder, l.Member = "", nil
			case 1:
				l.Holder, l.Duration, l.Member = "somebody", world.LeaseDuration, nil
			}
			s.Put(l)
		}),
		ofLease("Lease restored", func(l claims.Lease) {
			if states := s.History[l.Name]; len(states) > 1 {
				if old := states[w.IntN(len(states)-1)]; old.Exists() {
					s.Put(old.Lease)
				}
			}
		}),
		of("every Lease deleted", func(time.Duration) {
			if w.Chance(0.3) {
				s.DeleteAll()
			}
		}),
	}
}

// DeleteAll deletes every Lease as a person would.
func (s *Server[P]) DeleteAll() {
	for _, l := range s.List().Leases {
		s.Delete(l.Name)
	}
}
