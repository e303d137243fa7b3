package leases

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Lease is a Lease as it was at some moment.
type Lease struct {
	Name string
	// UID is empty if the Lease is missing.
	UID string
	// Revision is its resource version; of a missing one, that of its deletion or 0.
	Revision uint64
	Claim
	// Member is set in a slot that can be read.
	Member *Member
	// Object is the caller's own form of it, which comes back as the base of a write.
	Object Object
}

// Object is a Lease as its client has it. The machine never looks inside.
type Object interface{ GetResourceVersion() string }

// Exists reports whether the Lease was there.
func (l Lease) Exists() bool { return l.UID != "" }

// Claim is the part of a Lease that says who holds it.
type Claim struct {
	Holder   string
	Duration time.Duration
	// Transitions rises whenever an elector takes the Lease from another.
	Transitions int32
	// Renewed rises with every write by an elector. The sender of a write sets it.
	Renewed int64

	// Group is the one whose unit this is, if the name or our annotation shows that.
	Group GroupID
	// Silence is the lease duration of a holder of ours, which Duration may exceed.
	Silence time.Duration
	// Successor is the member that one of ours released the Lease for.
	Successor string
	// Marks is what a release of ours leaves for the next holder. The sender of the write sets it, and the machine never looks inside.
	Marks string
	// Tied claims are not renewed. They last as long as their holder's slot, whatever Duration says.
	Tied bool
}

// The durations that a released Lease is left with. Stock releases before its
// reconciles have ended and we after, so the two must be told apart.
const (
	releasedByStock = time.Second
	releasedByUs    = 2 * time.Second
)

// WrittenByUs reports whether the claim is one that this package made or released.
func (c Claim) WrittenByUs() bool {
	return IsOurs(c.Holder) || c.Holder == "" && c.Duration == releasedByUs
}

// GroupID names a set of units that cover some work once. Groups of one family
// and different sizes divide the same work differently, so only one may run.
type GroupID struct {
	Family string `json:"family"`
	Size   int    `json:"size"`
}

// Group is a group and the names of its units' Leases, in an order that all agree on.
type Group struct {
	GroupID
	Units []string
}

// numbered matches stock's names for the Leases of a group, such as "ctl.queue.03-of-10".
var numbered = regexp.MustCompile(`^(.*?)\d+-of-(\d+)$`)

// GroupByName returns the group that a Lease's name shows it to be in, or the zero one.
func GroupByName(name string) GroupID {
	if parts := numbered.FindStringSubmatch(name); parts != nil {
		if size, err := strconv.Atoi(parts[2]); err == nil {
			return GroupID{parts[1], size}
		}
	}
	return GroupID{}
}

// NewGroup returns the group of the named Leases. If they are not named in stock's
// way, the first stands for the family, since it is likely to be there at every size.
func NewGroup(units []string) Group {
	id := GroupByName(units[0])
	if id.Size != len(units) {
		id = GroupID{units[0], len(units)}
	}
	return Group{id, units}
}

// Member is what a process says of itself in its slot.
type Member struct {
	// Identity is the holder of the Leases that this slot vouches for.
	Identity string `json:"identity"`
	State    State  `json:"state"`
	// LeaseDurationSeconds is how long it may be silent before others mark it Gone.
	LeaseDurationSeconds int32 `json:"leaseDurationSeconds"`
	// Container is the same only for successive processes of one container. It is empty if unknown.
	Container string `json:"container,omitempty"`
	// Revision is the same for the pods of one rollout. It is empty in a member of a fence, or of 0.2.0.
	Revision string    `json:"revision,omitempty"`
	Groups   []GroupID `json:"groups,omitempty"`
	// Shard is set by a member of a fence, which has no groups.
	Shard *Shard `json:"shard,omitempty"`
}

// Shard is a member's place in a fleet whose units are assigned, as it sees that.
type Shard struct {
	// Index is from 0 to Of-1, or negative if it has no place.
	Index int `json:"index"`
	Of    int `json:"of"`
	// Wants has the last dotted part of the name of each Lease that it assigns to itself, with spaces between.
	Wants string `json:"wants,omitempty"`
}

func (member *Member) shard() Shard {
	if member.Shard == nil {
		return Shard{}
	}
	return *member.Shard
}

// State is where a member stands.
type State string

// The states of a member.
const (
	// Starting members take free Leases, but nobody gives one up for them.
	Starting State = "starting"
	// Restarted members may be in a crash loop, and get nothing new while others can take it.
	Restarted State = "restarted"
	Running   State = "running"
	Leaving   State = "leaving"
	// Gone members have left, or were silent for their lease duration. Their slots are free.
	Gone State = "gone"
)

// Where a Lease keeps what its spec has no field for, as JSON.
const (
	// MemberAnnotation holds a slot's [Member].
	MemberAnnotation = "everyshard/member"
	// ClaimAnnotation holds the rest of a [Claim]. Stock leaves it in place when it takes the Lease.
	ClaimAnnotation = "everyshard/claim"
)

const (
	slotPrefix = "everyshard-member-"
	// identityMark follows the host name in our identities, and names the format of
	// this package's records. A holder without it is taken for stock, which is always safe.
	identityMark = "_everyshard1-"
)

// IsSlot reports whether a Lease's name is that of a slot.
func IsSlot(name string) bool { return strings.HasPrefix(name, slotPrefix) }

// IsOurs reports whether a holder runs this package.
func IsOurs(holder string) bool { return strings.Contains(holder, identityMark) }

// identity returns HOST_everyshard1-NONCE.TERM. A process begins a new term each
// time that it takes a slot, so that what is known of a term's end stays true. Term 0 has no slot.
func identity(process string, term int) string { return process + "." + strconv.Itoa(term) }

// processOf returns an identity of ours without its term.
func processOf(identity string) string {
	return identity[:max(0, strings.LastIndexByte(identity, '.'))]
}
