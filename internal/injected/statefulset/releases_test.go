package statefulset

import (
	"slices"
	"testing"
	"time"

	"github.com/everyshard/everyshard/internal/injected/handover"
	"github.com/everyshard/everyshard/internal/injected/machine"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

func TestReleasesAreReadFromTheRecord(t *testing.T) {
	// lease has this pod, 0, and its peer, 1. Pod 2 is unpatched.
	lease := func(replicas int, peerBeat uint64, holderOfOne int, note string) ordinal.Snapshot {
		count := ordinal.Count{Source: ordinal.StatefulSet, Range: ordinal.Range{End: replicas}}
		record := &ordinal.Record{
			Names: ordinal.Names{Buckets: 3}, Holders: []int{0, holderOfOne, ordinal.Nobody},
			Members: []ordinal.Member{{State: ordinal.Running, Count: count}, {Ordinal: 1, Nonce: "theirs", Beat: peerBeat, Count: count}},
		}
		return ordinal.Snapshot{Record: record, Marks: note}
	}
	const old = "old.3 {}"
	blind := []handover.Release{{SeenAt: time.Minute}}
	for name, test := range map[string]struct {
		next ordinal.Snapshot
		want []handover.Release
	}{
		"a heartbeat":                {lease(3, 2, 1, old), nil},
		"a release":                  {lease(3, 2, ordinal.Nobody, `theirs.9 {"waitMillis":1}`), []handover.Release{{Marks: `{"waitMillis":1}`, SeenAt: time.Minute}}},
		"a release without marks":    {lease(3, 2, ordinal.Nobody, old), blind},
		"this pod's own":             {lease(3, 1, 1, "mine.9 {}"), nil},
		"a dead pod's bucket":        {lease(3, 1, 0, old), nil},
		"an unpatched pod's removal": {lease(2, 1, 1, old), blind},
	} {
		log := releaseLog{pod: ordinal.Config{Nonce: "mine", Timings: machine.Timings{LeaseDuration: time.Minute}}}
		if log.see(0, lease(3, 1, 1, old)); !slices.Equal(log.recent, []handover.Release{{Marks: "{}", Early: true}}) {
			t.Errorf("the first record gave %v", log.recent)
		}
		if log.see(time.Minute, test.next); !slices.Equal(log.recent, test.want) {
			t.Errorf("%s: got %v, want %v", name, log.recent, test.want)
		}
	}
}

func TestOnlyACrashedOrUnpatchedPredecessorIsUnknown(t *testing.T) {
	record := &ordinal.Record{
		Holders: []int{0, ordinal.Nobody, 0, ordinal.Nobody},
		Members: []ordinal.Member{{State: ordinal.Running}, {Ordinal: 1, State: ordinal.Left}},
	}
	for pod, test := range []struct {
		predecessor string
		clean       bool
	}{{"crashed", false}, {"left", true}, {"none, since its bucket is lent", true}, {"perhaps unpatched", false}, {"none that had a bucket", true}} {
		log := releaseLog{pod: ordinal.Config{Ordinal: pod}}
		if log.see(0, ordinal.Snapshot{Record: record}); log.cleanStart != test.clean {
			t.Errorf("predecessor %s: a clean start: %t", test.predecessor, log.cleanStart)
		}
	}
}
