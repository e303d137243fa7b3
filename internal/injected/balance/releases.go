package balance

import (
	"maps"
	"time"

	"github.com/everyshard/everyshard/internal/injected/claims"
)

// Release is a release of a Lease by a patched process, as this process saw it.
type Release struct {
	Marks  string
	SeenAt time.Duration
	// Early means that the first list showed the release, so it may be of any age.
	Early bool
	group claims.GroupID
}

// noteRelease remembers a release for a lease duration, since the next claim wipes it off the Lease.
func (m *Machine) noteRelease(before, after claims.Lease) {
	if after.Holder == "" && after.WrittenByPatched() && after.Claim != before.Claim {
		maps.DeleteFunc(m.releases, func(_ string, r Release) bool { return m.Now >= r.SeenAt+m.LeaseDuration })
		m.releases[after.Name] = Release{after.Marks, m.Now, !m.HasListed, after.Group}
	}
}

// Releases returns the releases that may have covered some of a unit's work: that of its
// own Lease, and those of rival groups.
func (m *Machine) Releases(unit string) (releases []Release) {
	u := m.unit(unit)
	for name, r := range m.releases {
		if name == unit || u != nil && r.group.Family == u.group.Family && r.group.Size != u.group.Size {
			releases = append(releases, r)
		}
	}
	return releases
}
