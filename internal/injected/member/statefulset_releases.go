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
	l.recent = slices.DeleteFunc(l.recent, func(r release) bool { return now >= r.seenAt+time.Duration(l.pod.Timings.RetryPeriod) })
	switch {
	case before == nil:
		l.recent = append(l.recent, release{marks, now, true})
	case note != "" && note != l.last.object.Annotations[marksAnnotation]:
		if !strings.HasPrefix(writer, l.pod.Nonce+".") {
			l.recent = append(l.recent, release{marks: marks, seenAt: now})
		}
	case slices.ContainsFunc(after.Members, func(m ordinal.Member) bool {
		// A member that others have found silent has written nothing for a lease duration.
		earlier := before.Member(m.Ordinal)
		wrote := earlier != nil && (earlier.Beat != m.Beat || earlier.Nonce != m.Nonce) && m.Nonce != ""
		return wrote && m.Ordinal != l.pod.Ordinal && givesUp(before, after, m.Ordinal)
	}):
		l.recent = append(l.recent, release{seenAt: now})
	}
	l.last = next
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
