package leases

// Placement says who should hold what. For each holding it returns, unit by unit, the
// index of a candidate, or a negative number to leave the unit alone. Every member
// calls it, with the groups that it runs, so it must depend on nothing else.
type Placement func(candidates []Candidate, holdings []Holding) [][]int

// Candidate is a live member.
type Candidate struct {
	Groups []GroupID
	// Revision is its [Member.Revision].
	Revision string
	// Wary means that it may be failing.
	Wary bool
}

// Holding is the state of one group.
type Holding struct {
	// Candidates are those that run the group, in ascending order.
	Candidates []int
	// Holders has, for each unit, one of those or else Free or Outsider.
	Holders []int
}

// The holders that are no candidates.
const (
	// Free units have no holder, or one that is giving them up.
	Free = -1
	// Outsider is a holder that takes no part in placement, such as a stock process.
	Outsider = -2
)
