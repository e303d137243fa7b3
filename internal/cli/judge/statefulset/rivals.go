package statefulset

import (
	"fmt"
	"slices"
	"strings"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/cli/words"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

func (a *assessment) withRivals() []*snapshot.Controller {
	return append([]*snapshot.Controller{a.Controller}, a.Rivals...)
}

// checkRivals reports pods that are split between Leases, and returns the contested buckets that this explains.
func (a *assessment) checkRivals() (explained []int) {
	if len(a.Rivals) == 0 {
		return nil
	}
	f := a.fleet
	var leases []string
	holders, sameNames := map[int]int{}, true
	for _, c := range a.withRivals() {
		leases = append(leases, fmt.Sprintf("%s has %s", describeLease(c.Record), words.Listed("pod", c.MemberPods())))
		sameNames = sameNames && c.Record.Names == a.active
		for b, holder := range c.Record.Holders {
			if slices.ContainsFunc(c.Pods, func(pod snapshot.KnativePod) bool { return c.LiveMember(pod) != nil && pod.Stateful.Ordinal == holder }) {
				holders[b]++
			}
		}
	}
	split := fmt.Sprintf("the pods are split between Leases that know nothing of each other, as when a rollout changes the component's name or %s. %s",
		compat.EnvGroup, strings.Join(leases, "; "))
	if sameNames {
		explained = slices.DeleteFunc(f.BucketsIn(report.Contested), func(b int) bool { return holders[b] < 2 })
	}
	fix := f.FinishRollout() + ", so that every pod uses one Lease. Next time, scale to 0 before such a change"
	switch {
	case !sameNames:
		f.Problem(report.SplitFleet, "some keys have two owners or none, because the Leases have different buckets: "+split, fix)
	case len(explained) > 0:
		f.Problem(report.SplitFleet, fmt.Sprintf("more than one pod reconciles %s: %s", ordinal.FormatBuckets(explained), split), fix)
	default:
		f.Notef("%s. No bucket is held in more than one of them now", split)
	}
	return explained
}

func describeLease(r *snapshot.Record) string {
	identity := fmt.Sprintf("component %q", r.ID.Component)
	if r.ID.Group != "" {
		identity += fmt.Sprintf(", group %q", r.ID.Group)
	}
	return fmt.Sprintf("Lease %s (%s)", r.Lease.Name, identity)
}
