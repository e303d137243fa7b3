package ordinal

import (
	"cmp"
	"slices"
	"sort"
	"strconv"
)

// Version is the format of the records that this release reads and writes.
const Version = 1

// Record is the state that a fleet shares. Once handed to or by a [Machine] it
// is never modified.
type Record struct {
	Version int `json:"version"`
	// Epoch differs whenever the record was started afresh. Within an epoch,
	// every write raises Serial by one.
	Epoch  string `json:"epoch"`
	Serial uint64 `json:"serial"`
	// Settling, while not zero, lets a pod claim only its own bucket and what it is
	// already running. A member clears it after seeing it unchanged for that long.
	Settling Duration `json:"settling,omitempty"`
	// Gathering does the same in a new record whose count is inferred, so that higher
	// pods have time to join. Unlike Settling it may end early.
	Gathering Duration `json:"gathering,omitempty"`
	// Names are the active bucket names.
	Names Names `json:"names"`
	// Holders has one entry per bucket: the ordinal of a member, or Nobody.
	Holders []int `json:"holders"`
	// Members is sorted by ordinal, with no ordinal twice.
	Members []Member `json:"members"`
	// Awaited is the [Plan]'s, as of the last write. It keeps a loan lendable while the loan changes hands.
	Awaited []int `json:"awaited,omitempty"`
	// Crashes counts, by ordinal, the processes of a pod that have ended in a row without leaving.
	// It is not in the pod's entry, because the kubelet's back-off can outlast the absence grace.
	Crashes map[int]int `json:"crashes,omitempty"`

	unknown unknownFields
}

// Names describes a set of bucket names: Prefix, an ordinal below Buckets, Suffix.
type Names struct {
	Prefix  string `json:"prefix"`
	Suffix  string `json:"suffix"`
	Buckets int    `json:"buckets"`
}

// List returns the names in string order. A bucket is an index into this list,
// and bucket i is the own bucket of pod i.
func (n Names) List() []string {
	names := make([]string, n.Buckets)
	for i := range names {
		names[i] = n.Prefix + strconv.Itoa(i) + n.Suffix
	}
	slices.Sort(names)
	return names
}

// Member is the entry of one pod.
type Member struct {
	Pod     string `json:"pod"`
	Ordinal int    `json:"ordinal"`
	// Nonce identifies the process. It is empty in an entry that another member
	// carried over from a lost record.
	Nonce string `json:"nonce"`
	// Beat rises with every write by this member.
	Beat    uint64   `json:"beat"`
	State   Presence `json:"state"`
	Timings Timings  `json:"timings"`
	// Wants are the names that the pod is configured with, or the record's while it has
	// a stuck bucket. They are stored only where they differ from the record's.
	Wants Names `json:"wants"`
	Count Count `json:"count"`
	// Failover means that the member runs even its own bucket only while it can renew the claim.
	Failover bool `json:"failover,omitempty"`
	// Misconfigured means that one of its variables is malformed: it borrows nothing.
	Misconfigured bool `json:"misconfigured,omitempty"`
	// Draining lists buckets that it has demoted and not yet released. Only
	// [Record.Survey] reads it, and it may lag by a retry period.
	Draining []int `json:"draining,omitempty"`
	// Release is the version of everyshard, and is empty in a member of 0.2.0 or earlier.
	Release string `json:"release,omitempty"`
	// OneTemplate is the member's last [Scaled.OneTemplate].
	OneTemplate bool `json:"oneTemplate,omitempty"`
	// Holdups has the first few of the member's stuck buckets. It is for display, and may lag by a retry period.
	Holdups []Holdup `json:"holdups,omitempty"`
	// Author is the nonce of the process that wrote the fields from Release on. A process of
	// 0.2.0 keeps those fields when it takes over the entry, so [Decode] drops them if the nonces differ.
	Author string `json:"author,omitempty"`

	unknown unknownFields
}

// Holdup names the task that keeps a member from handing a bucket over.
type Holdup struct {
	Bucket int    `json:"bucket"`
	Task   string `json:"task"`
}

// These keep the holdups of 64 members to a quarter of the room that a Lease has for annotations.
const (
	maxHoldups    = 3
	maxTaskLength = 300
)

// Presence is where a member stands in the fleet.
type Presence string

// A member marks itself Running, Leaving and Left. Other members mark it Silent,
// and then Left once the StatefulSet shows that its pod is gone.
const (
	Running Presence = "running"
	// Leaving members are shutting down: they renew their claims and make no more.
	Leaving Presence = "leaving"
	// Left members have released everything.
	Left Presence = "left"
	// Silent members did not write for a lease duration.
	Silent Presence = "silent"
)

// Live reports whether the member is taken to be writing still.
func (m *Member) Live() bool { return m.State == Running || m.State == Leaving }

// Timings are the periods that a member lives by, and that others judge it by.
type Timings struct {
	LeaseDuration Duration `json:"leaseDuration"`
	RenewDeadline Duration `json:"renewDeadline"`
	RetryPeriod   Duration `json:"retryPeriod"`
	AbsenceGrace  Duration `json:"absenceGrace"`
}

// Count is what a member knows of the replica count.
type Count struct {
	Source Source `json:"source"`
	// Range is what the StatefulSet reserves, if that is the Source.
	Range Range `json:"range"`
	// Declared is STATEFUL_REPLICA_COUNT whatever the Source, or 0.
	Declared int `json:"declared,omitempty"`
}

// Source is where a replica count comes from.
type Source string

// The sources of the replica count.
const (
	// Pending means that the StatefulSet has given no usable answer yet.
	Pending     Source = "pending"
	StatefulSet Source = "statefulset"
	Declared    Source = "declared"
	Inferred    Source = "inferred"
	// Failover is the source of a [Plan] whose live members all have failover on.
	Failover Source = "failover"
)

// Range is the ordinals from Start up to, and not including, End.
type Range struct {
	Start int `json:"start"`
	End   int `json:"end"`
}

// Len is the number of ordinals in the range.
func (r Range) Len() int { return max(0, r.End-r.Start) }

// Has reports whether the ordinal is in the range.
func (r Range) Has(ordinal int) bool { return r.Start <= ordinal && ordinal < r.End }

// cover returns the smallest range that holds both.
func (r Range) cover(other Range) Range {
	switch {
	case r.Len() == 0:
		return other
	case other.Len() == 0:
		return r
	}
	return Range{min(r.Start, other.Start), max(r.End, other.End)}
}

// LoanWait is the whole time for which the record forbids new loans, or 0 once that time is over.
func (r *Record) LoanWait() Duration { return max(r.Settling, r.Gathering) }

// longestLease is the longest lease duration among the live members.
func (r *Record) longestLease() (longest Duration) {
	for i := range r.Members {
		if member := &r.Members[i]; member.Live() {
			longest = max(longest, member.Timings.LeaseDuration)
		}
	}
	return longest
}

// Member returns the entry with the given ordinal, or nil.
func (r *Record) Member(ordinal int) *Member {
	if i, found := r.find(ordinal); found {
		return &r.Members[i]
	}
	return nil
}

func (r *Record) find(ordinal int) (int, bool) {
	return sort.Find(len(r.Members), func(i int) int { return cmp.Compare(ordinal, r.Members[i].Ordinal) })
}

// put adds an entry or replaces the one with its ordinal.
func (r *Record) put(member Member) {
	if i, found := r.find(member.Ordinal); found {
		r.Members[i] = member
	} else {
		r.Members = slices.Insert(r.Members, i, member)
	}
}

// clone returns a copy whose holders and entries may be changed.
func (r *Record) clone() *Record {
	draft := *r
	draft.Holders, draft.Members = slices.Clone(r.Holders), slices.Clone(r.Members)
	return &draft
}

// rename switches to other names, with every bucket free.
func (r *Record) rename(names Names) {
	r.Names, r.Awaited = names, nil
	r.Holders = slices.Repeat([]int{Nobody}, names.Buckets)
}
