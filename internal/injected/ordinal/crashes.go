package ordinal

import (
	"maps"
	"slices"
	"time"
)

// A pod in a crash loop takes its loans down with it at every crash, until it restarts or is marked silent.
// So it borrows nothing until one of its processes has lasted. After a single crash nothing moves, since
// the kubelet restarts the pod at once.

const (
	// crashLoop is how many crashes in a row make a loop.
	crashLoop = 2
	// probationLeases is how many lease durations a process must last for its pod's crashes to be forgotten.
	probationLeases = 5
)

// noteStart counts the pod's crashes, going by the first record that this process sees.
func (m *Machine) noteStart(now time.Duration, first *Record) {
	before, crashes := first.Member(m.Ordinal), first.Crashes[m.Ordinal]
	// A pod that has crashes and no entry was silent for the absence grace.
	if before == nil && crashes > 0 || before != nil && before.Nonce != m.Nonce && (before.State == Running || before.State == Silent) {
		m.crashes, m.probationEndsAt = min(crashes+1, crashLoop), now+probationLeases*m.LeaseDuration
	}
}

// putCrashes brings the draft's count of this pod's crashes up to date.
func (m *Machine) putCrashes(now time.Duration, draft *Record) {
	crashes := m.crashes
	if now >= m.probationEndsAt || m.stopping {
		crashes = 0
	}
	if draft.Crashes[m.Ordinal] == crashes {
		return
	}
	counts := map[int]int{}
	maps.Copy(counts, draft.Crashes)
	if counts[m.Ordinal] = crashes; crashes == 0 {
		delete(counts, m.Ordinal)
	}
	draft.Crashes = counts
}

// withoutCrashLoops returns the borrowers that are in no crash loop, if there are any.
func (r *Record) withoutCrashLoops(borrowers []int) []int {
	// A member with no release places loans without regard to crashes, and all must place them alike.
	if len(r.Crashes) == 0 || slices.ContainsFunc(r.Members, func(m Member) bool { return m.Live() && m.Release == "" }) {
		return borrowers
	}
	if sound := slices.DeleteFunc(slices.Clone(borrowers), func(pod int) bool { return r.Crashes[pod] >= crashLoop }); len(sound) > 0 {
		return sound
	}
	return borrowers
}
