package ordinal

import "github.com/everyshard/everyshard/internal/injected/machine"

// These are package machine's types, as they are used here. A unit is the index of a bucket among [Machine.Names].
//
//nolint:revive // Package machine describes each.
type (
	Output   = machine.Output[int, Snapshot]
	Request  = machine.Request[Snapshot]
	Answered = machine.Answered[Snapshot]
	Watched  = machine.Watched[Snapshot]
	Drained  = machine.Drained[int]
	Stuck    = machine.Stuck[int]
)

// Scaled passes on the state of the StatefulSet.
type Scaled struct {
	machine.Input
	// Unavailable means Forbidden or NotFound.
	Unavailable bool
	// Range is the ordinals that the spec asks for.
	Range Range
	// Settled means that the status is current, and counts no more pods than the spec.
	Settled bool
	// OneTemplate means that every pod has this pod's template, as will any that a scale-up adds.
	OneTemplate bool
}

// Snapshot is the fleet's Lease as it was at some moment. Its zero value is a missing Lease.
type Snapshot struct {
	Content         Content
	ResourceVersion string
	// Record is set if the content is Valid. Defect says why, if it is Corrupt or of an UnknownVersion.
	Record *Record
	Defect error
	// Marks is what the last release left for the next holder. The machine does not read it.
	Marks  string
	Object machine.Object
}

// Content is what a Lease turned out to hold.
type Content int

// The contents of a Lease.
const (
	Missing Content = iota
	Valid
	Corrupt
	UnknownVersion
)
