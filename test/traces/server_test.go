package traces

import (
	"maps"
	"slices"
	"strconv"

	"github.com/everyshard/everyshard/internal/injected/machine"
)

// version is a resource version. It stands in for the API client's Lease as the base of a request.
type version int

func (v version) GetResourceVersion() string { return strconv.Itoa(int(v)) }

// metadata is what the server adds to a Lease. A missing Lease has no uid.
type metadata struct {
	name         string
	version, uid version
}

type stored[L any] struct {
	metadata
	lease L
}

// server is the API server, as far as the Leases of one namespace go.
type server[L any] struct {
	// stamp returns a Lease as the mode's codec would read it back.
	stamp  func(L, metadata) L
	leases map[string]stored[L]
	// history has every change. That of version n is at index n-1.
	history []L
}

func (s *server[L]) get(name string) L {
	if current, exists := s.leases[name]; exists {
		return current.lease
	}
	return s.missing(name, 0)
}

func (s *server[L]) missing(name string, deletion version) L {
	var nothing L
	return s.stamp(nothing, metadata{name: name, version: deletion})
}

func (s *server[L]) put(name string, lease L) {
	next := version(len(s.history) + 1)
	meta := metadata{name, next, next}
	if current, exists := s.leases[name]; exists {
		meta.uid = current.uid
	}
	lease = s.stamp(lease, meta)
	s.leases[name], s.history = stored[L]{meta, lease}, append(s.history, lease)
}

func (s *server[L]) delete(name string) {
	delete(s.leases, name)
	s.history = append(s.history, s.missing(name, version(len(s.history)+1)))
}

func (s *server[L]) list() machine.Listed[L] {
	listed := machine.Listed[L]{ResourceVersion: uint64(len(s.history))}
	for _, name := range slices.Sorted(maps.Keys(s.leases)) {
		listed.Leases = append(listed.Leases, s.get(name))
	}
	return listed
}

// base returns the state that a request is conditional on.
func (s *server[L]) base(r machine.Request[L]) L {
	if base, exists := r.Base.(version); exists {
		return s.history[base-1]
	}
	return s.missing(r.Name, 0)
}

// answer carries out a read, a write or a deletion.
func (s *server[L]) answer(r machine.Request[L]) machine.Answered[L] {
	base, _ := r.Base.(version)
	switch current, exists := s.leases[r.Name]; {
	case r.Verb == machine.Read, r.Verb == machine.Delete && !exists:
	case base != current.version:
		return machine.Answered[L]{Name: r.Name, Outcome: machine.Conflict}
	case r.Verb == machine.Write:
		s.put(r.Name, r.Lease)
	default:
		s.delete(r.Name)
	}
	return machine.Answered[L]{Name: r.Name, Lease: s.get(r.Name)}
}
