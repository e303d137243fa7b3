package cohort

import "strings"

const (
	// markPrefix comes before the digest of a cohort's settings, and names the format of the leader's Lease.
	markPrefix = "_cohort1-"
	// These stand in for an identity, before the mark.
	vacant, closed = "vacant", "closed"
)

// Names are those by which a process knows its cohort.
type Names struct {
	// Lease is the leader's, and Self is the identity of this process's elector.
	Lease, Self string
	// Digest is the same for processes that divide the same work in the same way, under the same timings.
	Digest string
}

// Holder is a holder of the leader's Lease, taken apart.
type Holder struct {
	// Identity is empty if the Lease is released, vacant or closed.
	Identity string
	// Digest is empty if the holder has no mark.
	Digest string
	closed bool
}

// ParseHolder reads the holder of a leader's Lease.
func ParseHolder(holder string) Holder {
	identity, digest, marked := strings.Cut(holder, markPrefix)
	if marked && (identity == vacant || identity == closed) {
		return Holder{Digest: digest, closed: identity == closed}
	}
	return Holder{Identity: identity, Digest: digest}
}

func (n Names) marked(identity string) string { return identity + markPrefix + n.Digest }

// Holder returns what the process's elector is to write. shares says whether the process is ready to share its work.
func (n Names) Holder(shares bool) string {
	if shares {
		return n.marked(n.Self)
	}
	return n.Self
}

// Lens changes what the process's elector sees of the leader's Lease.
type Lens struct {
	Names
	transitions int32
}

// Show returns the holder that the elector is to see, and the count of transitions by which it is to tell a renewal.
// While the process shares with the holder, that count stays as the elector last saw it.
func (l *Lens) Show(holder string, transitions int32, shares bool) (string, int32) {
	h := ParseHolder(holder)
	ours := h.Identity == l.Self || shares && h.Digest == l.Digest
	if !ours {
		l.transitions = transitions
	} else if h.Identity == l.Self || h.Identity == "" {
		holder = h.Identity
	}
	return holder, l.transitions
}

// allowsWork reports whether a holder keeps strangers out on behalf of this process.
func (n Names) allowsWork(h Holder) bool {
	return h.Identity == n.Self || h.Digest == n.Digest && !h.closed
}

func (n Names) isStranger(h Holder) bool {
	return h != Holder{} && h.Identity != n.Self && h.Digest != n.Digest
}
