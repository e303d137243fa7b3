package claims

import (
	"strconv"
	"strings"
)

// Member is what a process says of itself in its slot.
type Member struct {
	// Identity is the holder of the Leases that this slot vouches for.
	Identity string `json:"identity"`
	State    State  `json:"state"`
	// LeaseDurationSeconds is how long the process may be silent before others mark it Gone.
	LeaseDurationSeconds int32 `json:"leaseDurationSeconds"`
	// Container is the same only for successive processes of one container. It is empty if unknown.
	Container string `json:"container,omitempty"`
	// Restarts counts the container's restarts, but for those that came while it was still [Restarted].
	Restarts int `json:"restarts,omitempty"`
	// Revision is the same for the pods of one rollout. It is empty in a member of a fence, or of release 0.2.0.
	Revision string    `json:"revision,omitempty"`
	Groups   []GroupID `json:"groups,omitempty"`
	// Shard is set by a member of a fence, which has no groups.
	Shard *Shard `json:"shard,omitempty"`

	// Release is the version of everyshard, and is empty in a member of 0.2.0. No machine reads it, or Holdups.
	Release string   `json:"release,omitempty"`
	Holdups []Holdup `json:"holdups,omitempty"`
}

// maxHoldups keeps a slot small, since one hung dependency can hold up every unit.
const maxHoldups = 10

// Holdup names the task that keeps a member from handing a Lease over.
type Holdup struct {
	Lease string `json:"lease"`
	Task  string `json:"task"`
}

// Shard is the place that a member of a fence takes itself to have.
type Shard struct {
	// Index is from 0 to Of-1, or negative if the member has no place.
	Index int `json:"index"`
	Of    int `json:"of"`
	// Wants has a key for each unit that the member assigns to itself, with spaces between.
	Wants string `json:"wants,omitempty"`
	// Stopped has, in the same form, the units that it holds only until a stuck task returns, and otherwise does not work on.
	Stopped string `json:"stopped,omitempty"`
	// Warming has the units that it will want once it is ready for them. It takes those if they come free.
	Warming string `json:"warming,omitempty"`
	// Parts means that the member knows the parts of a divided unit. One of release 0.2.0 does not.
	Parts bool `json:"parts,omitempty"`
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
	// Restarted members may be in a crash loop, so they get nothing new that another can take.
	Restarted State = "restarted"
	Running   State = "running"
	Leaving   State = "leaving"
	// Gone members have left, or were silent for their lease duration. Their slots are free.
	Gone State = "gone"
)

const (
	slotPrefix = "everyshard-member-"
	// identityMark follows the host name in a patched process's identity, and names the format of
	// this package's records. A holder without it is taken for unpatched, which is always safe.
	identityMark = "_everyshard1-"
)

// IsSlot reports whether a Lease's name is that of a slot.
func IsSlot(name string) bool { return strings.HasPrefix(name, slotPrefix) }

// IsPatched reports whether a holder runs this package.
func IsPatched(holder string) bool { return strings.Contains(holder, identityMark) }

// identity returns HOST_everyshard1-NONCE.TERM. A process begins a new term each time that it
// takes a slot, so a term that others have marked Gone stays so. In term 0 it has no slot.
func identity(process string, term int) string { return process + "." + strconv.Itoa(term) }

// processOf returns a patched process's identity without the term.
func processOf(identity string) string {
	return identity[:max(0, strings.LastIndexByte(identity, '.'))]
}
