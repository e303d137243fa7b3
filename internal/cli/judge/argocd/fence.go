package argocd

import (
	"fmt"
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/cli/judge/draft"
	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/words"
	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/fence"
)

// listMoves adds the clusters that a member has asked another for. A holder of 0.2.0 does not say what holds one up.
func (o *owners) listMoves(servers []*holding) {
	var unexplained []string
	for _, c := range servers {
		if c.holder == nil {
			continue
		}
		move := report.Move{What: c.name(), From: c.holder.Name, To: c.MovingTo}
		holdups := c.holder.member.Holdups
		if i := slices.IndexFunc(holdups, func(h claims.Holdup) bool { return h.Lease == c.lease }); i >= 0 {
			move.WaitsFor = holdups[i].Task
		} else if move.To != "" {
			unexplained = append(unexplained, c.Server)
		} else {
			continue
		}
		o.Moves = append(o.Moves, move)
	}
	if len(unexplained) > 0 {
		o.Problem(report.HandoffUnderWay, "a handoff is under way: no new step starts on "+words.ListedSome("cluster", words.Distinct(unexplained))+" until the running ones return",
			"wait; if this lasts, look in the owner's log for an app whose step has not returned")
	}
}

// settleDoubts lets the Leases have the last word, where every pod that works writes them.
func (o *owners) settleDoubts(servers []*holding) {
	if !o.allFenced() {
		return
	}
	o.Ownership = report.FromLeases
	unowned := slices.DeleteFunc(slices.Clone(servers), func(c *holding) bool { return len(c.Owners) > 0 || c.Skipped })
	var outage report.Outage
	for _, c := range unowned {
		own := o.outage(c)
		outage, o.Buckets[c.Shard].Outage = outage.Join(own), o.Buckets[c.Shard].Join(own)
	}

	absence := slices.IndexFunc(o.doubts, func(d doubt) bool { return d.isAbsence })
	switch {
	case len(unowned) == 0:
		for _, d := range o.doubts {
			o.Notef("%s. The Leases show one owner for every cluster all the same. To end this, %s", d.note, d.Fix)
		}
		o.doubts = nil
	case absence >= 0:
		d := &o.doubts[absence]
		if d.Outage = d.Join(outage); !outage.TakeoverAt.IsZero() && !o.IsOverdue(outage.TakeoverAt) {
			d.Fix = draft.AwaitTakeover(outage.TakeoverAt) + ". Meanwhile, " + d.Fix
		}
	case len(o.BucketsIn(report.Unowned)) == 0 || len(o.doubts) == 0:
		p := report.Problem{Code: report.Unclaimed, Outage: outage, Fix: "wait a few seconds; if this lasts, remove the cause that the pods' logs name"}
		p.Message = fmt.Sprintf("no pod holds the Lease of %s, such as %q. Either they are changing hands, or a pod cannot write their Leases; without failover it then manages its own all the same",
			words.Counted(countServers(unowned), "cluster"), unowned[0].name())
		if !outage.TakeoverAt.IsZero() && !o.IsOverdue(outage.TakeoverAt) {
			p.Fix = draft.AwaitTakeover(outage.TakeoverAt) + ". Leave the Leases as they are: the wait begins again if they are deleted"
		}
		o.Problems = append(o.Problems, p)
	}
	o.showStandIns(servers)
}

// outage says since when a cluster's last holder has not been heard, and when a member will take the cluster.
func (o *owners) outage(c *holding) (outage report.Outage) {
	claim := o.read.Leases.Claims[c.lease]
	wanted, wait := len(o.wantedBy[fence.WantKey(c.lease)]) > 0, time.Duration(0)
	if slot, found := o.read.Leases.Slots[claim.Holder]; found {
		outage.Since, wait = slot.Heard(), slot.Duration()
	} else if claim.Holder == "" && !wanted {
		// Under failover, a shard that has left is waited for as long as a silent one.
		outage.Since, wait = claim.Renewed, o.read.Template.Options.LeaseDuration
	} else if claim.Holder == "" {
		outage.Since = claim.Renewed
	}
	if wait > 0 && !outage.Since.IsZero() && (wanted || c.Split || slices.ContainsFunc(o.running(), func(p pod) bool { return p.Options.Failover })) {
		outage.TakeoverAt = outage.Since.Add(wait)
	}
	return outage
}

// showStandIns gives each shard that has no pod to the members that hold all its clusters.
func (o *owners) showStandIns(servers []*holding) {
	for _, shard := range o.BucketsIn(report.Unowned) {
		owners, covered := []string{}, true
		for _, c := range servers {
			if c.Shard == shard && !c.Skipped {
				owners, covered = append(owners, c.Owners...), covered && len(c.Owners) > 0
			}
		}
		switch b := &o.Buckets[shard]; {
		case !covered:
		case len(owners) == 0:
			b.State, b.Outage = report.Empty, report.Outage{}
		default:
			b.State, b.Owners, b.Outage = report.Loan, words.Distinct(owners), report.Outage{}
			for i := range o.Pods {
				if slices.Contains(owners, o.Pods[i].Name) {
					o.Pods[i].Buckets = append(o.Pods[i].Buckets, shard)
				}
			}
		}
	}
}
