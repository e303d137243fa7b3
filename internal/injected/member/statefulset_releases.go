package member

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

// marksAnnotation is on the record's Lease. A write that gives up a bucket sets it to
// "NONCE.SERIAL MARKS", after the writer's nonce and the record's serial. Other writes leave it alone.
const marksAnnotation = "everyshard/marks"

// releaseLog has the releases that a StatefulSet's record has shown lately. A gain waits for them
// all, since each release's marks take the place of the last one's and include them.
type releaseLog struct {
	pod    ordinal.Config
	recent []release
	// last is the last Lease that had a record.
	last leaseObject
}

// see takes the next Lease that the machine trusts.
func (l *releaseLog) see(now time.Duration, next leaseObject) {
	before, after := l.last.snapshot.Record, next.snapshot.Record
	if after == nil {
		return
	}
	note := next.object.Annotations[marksAnnotation]
	writer, marks, _ := strings.Cut(note, " ")
	l.recent = slices.DeleteFunc(l.recent, func(r release) bool { return now >= r.seenAt+time.Duration(l.pod.Timings.LeaseDuration) })
	switch {
	case before == nil:
		l.recent = append(l.recent, release{marks, now, true})
	case note != "" && note != l.last.object.Annotations[marksAnnotation]:
		if !strings.HasPrefix(writer, l.pod.Nonce+".") {
			l.recent = append(l.recent, release{marks: marks, seenAt: now})
		}
	case l.peerReleased(before, after) || unpatchedPodWent(before, after):
		l.recent = append(l.recent, release{seenAt: now})
	}
	l.last = next
}

// peerReleased reports whether another pod has given up a bucket by a write of its own.
// A pod whose bucket is taken from it has written nothing for a lease duration.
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

// note returns the annotation for this process's write of a record.
func (l *releaseLog) note(record *ordinal.Record, marks string) string {
	return l.pod.Nonce + "." + strconv.FormatUint(record.Serial, 10) + " " + marks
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
