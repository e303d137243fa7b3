package cohort

import (
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/injected/claims"
)

// Resign returns the next write of the leader's Lease by a process whose work has ended, and whose elector would release
// that Lease. The caller lists the Leases afresh before each call, and goes on until there is no write.
func (n Names) Resign(listed []claims.Lease, group claims.GroupID) (_ claims.Lease, write bool) {
	i := slices.IndexFunc(listed, func(l claims.Lease) bool { return l.Name == n.Lease })
	if i < 0 {
		return claims.Lease{}, false
	}
	othersWork := slices.ContainsFunc(listed, func(l claims.Lease) bool {
		return l.Group == group && l.Holder != "" || l.Member != nil && l.Member.State != claims.Gone && slices.Contains(l.Member.Groups, group)
	})
	next := listed[i]
	next.Bare = true
	switch leads := ParseHolder(next.Holder).Identity == n.Self; {
	case othersWork:
		next.Holder = n.marked(vacant)
		return next, leads
	case leads || next.Holder == n.marked(vacant):
		next.Holder = n.marked(closed)
	case next.Holder == n.marked(closed):
		next.Holder, next.Duration = "", time.Second
	default:
		return next, false
	}
	return next, true
}
