package statefulset

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/everyshard/everyshard/internal/injected/handover"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

// releaseLog has the releases that the record has shown lately. A gained bucket waits for them
// all, since the record has room for only one release's marks, whichever buckets it gave up.
type releaseLog struct {
	pod    ordinal.Config
	recent []handover.Release
	// last is the last Lease that had a record.
	last ordinal.Snapshot
	// cleanStart means that the first record showed no crashed or unpatched predecessor of this process.
	cleanStart bool
}

// see takes the newest Lease that the machine trusts.
func (l *releaseLog) see(now time.Duration, next ordinal.Snapshot) {
	before, after := l.last.Record, next.Record
	if after == nil || after == before {
		return
	}
	signature, marks, _ := strings.Cut(next.Marks, " ")
	l.recent = slices.DeleteFunc(l.recent, func(r handover.Release) bool { return now >= r.SeenAt+l.pod.LeaseDuration })
	switch {
	case before == nil:
		l.cleanStart = isCleanStart(after, l.pod.Ordinal)
		l.recent = append(l.recent, handover.Release{Marks: marks, SeenAt: now, Early: true})
	case next.Marks != "" && next.Marks != l.last.Marks:
		if !strings.HasPrefix(signature, l.pod.Nonce+".") {
			l.recent = append(l.recent, handover.Release{Marks: marks, SeenAt: now})
		}
	case l.peerReleased(before, after) || unpatchedPodWent(before, after):
		l.recent = append(l.recent, handover.Release{SeenAt: now})
	}
	l.last = next
}

// isCleanStart reports whether a pod's last process has left in order or was silent long ago, or else another pod has been running its bucket.
func isCleanStart(r *ordinal.Record, pod int) bool {
	if last := r.Member(pod); last != nil {
		return !last.Live()
	}
	return pod >= len(r.Holders) || r.Holders[pod] != ordinal.Nobody
}

// peerReleased reports whether another pod has given up a bucket by a write of its own.
// A pod whose bucket was taken from it needs no wait, since it has written nothing for a lease duration.
func (l *releaseLog) peerReleased(before, after *ordinal.Record) bool {
	return slices.ContainsFunc(before.Members, func(peer ordinal.Member) bool {
		later := after.Member(peer.Ordinal)
		wrote := later != nil && later.Nonce != "" && (later.Nonce != peer.Nonce || later.Beat != peer.Beat)
		return wrote && peer.Ordinal != l.pod.Ordinal && givesUp(before, after, peer.Ordinal)
	})
}

// unpatchedPodWent reports whether a scale-down has freed the bucket of a pod that is not in the record.
func unpatchedPodWent(before, after *ordinal.Record) bool {
	if slices.EqualFunc(before.Members, after.Members, func(a, b ordinal.Member) bool { return a.Count == b.Count }) {
		return false
	}
	was, is := before.Plan(), after.Plan()
	for b := range before.Holders {
		if was.Reserved(b) && !is.Reserved(b) && before.Member(b) == nil {
			return true
		}
	}
	return false
}

// signature names this process's write of a record.
func (l *releaseLog) signature(record *ordinal.Record) string {
	return l.pod.Nonce + "." + strconv.FormatUint(record.Serial, 10)
}

// givesUp reports whether a pod holds a bucket in one record, and not in a later one.
func givesUp(before, after *ordinal.Record, pod int) bool {
	for b, holder := range before.Holders {
		if holder == pod && (after.Names != before.Names || after.Holders[b] != pod) {
			return true
		}
	}
	return false
}
