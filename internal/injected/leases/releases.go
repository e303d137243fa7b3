package leases

import (
	"maps"
	"time"
)

// Release is a release of a Lease by one of our processes, as this process saw it.
type Release struct {
	Group GroupID
	// Marks is the release's [Claim.Marks].
	Marks  string
	SeenAt time.Duration
	// Early means that the first list showed it, so it may be of any age.
	Early bool
}

// noteRelease remembers a release for a lease duration, since the next claim wipes it off the Lease.
func (m *Machine) noteRelease(before, after Lease) {
	if after.Holder == "" && after.WrittenByUs() && after.Claim != before.Claim {
		maps.DeleteFunc(m.releases, func(_ string, r Release) bool { return m.now >= r.SeenAt+m.config.LeaseDuration })
		m.releases[after.Name] = Release{after.Group, after.Marks, m.now, !m.view.listed}
	}
}

// Releases returns the recent ones that may have covered some of a unit's work: of its
// own Lease, and of the Leases of rival groups.
func (m *Machine) Releases(unit string) (releases []Release) {
	u := m.unit(unit)
	for name, r := range m.releases {
		if name == unit || u != nil && r.Group.Family == u.group.Family && r.Group.Size != u.group.Size {
			releases = append(releases, r)
		}
	}
	return releases
}
