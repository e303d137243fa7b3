package leasemode

import (
	"fmt"
	"slices"
	"strings"

	"github.com/everyshard/everyshard/internal/cli/judge/draft"
	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/words"
)

// checkCounts reports pods that go by different bucket counts. A pod reads the count only when it starts.
func (a *leaseFleet) checkCounts(families []*leaseFamily) {
	configured, unreadable := draft.CheckConfigMap(&a.elector.Program)
	for _, p := range unreadable {
		// What the Leases show decides the verdict, since a program may bring settings of its own.
		a.fleet.Notef("%s: %s", p.Message, p.Fix)
	}
	if a.elector.Program.ConfigMap == nil {
		configured = 0
	}
	if !a.reportTwoCounts(families) {
		a.reportOldCount(configured)
	}
}

// reportTwoCounts reports reconcilers whose keys are divided in two ways at once.
func (a *leaseFleet) reportTwoCounts(families []*leaseFamily) (found bool) {
	var names, deployments []string
	holders := map[int][]*bucketLease{}
	for _, family := range families {
		held := slices.DeleteFunc(slices.Clone(family.groups), func(g *leaseGroup) bool { return !g.isHeld() })
		if len(held) < 2 {
			continue
		}
		names, deployments = append(names, a.shortNames[family.prefix]), append(deployments, family.deployments...)
		for _, group := range held {
			holders[group.Size] = append(holders[group.Size], slices.DeleteFunc(slices.Clone(group.leases), func(l *bucketLease) bool { return !l.isHeld() })...)
		}
	}
	if len(names) == 0 {
		return false
	}
	var counts []string
	for size, held := range holders {
		counts = append(counts, words.Counted(size, "bucket")+" on "+words.ListedSome("host", holderHosts(held)))
	}
	fix := a.fleet.Restart()
	if deployments = words.Distinct(deployments); len(deployments) > 1 {
		fix = "let any rollout finish, and otherwise restart the pods (" +
			strings.Join(words.Each(deployments, func(name string) string { return a.fleet.Kubectl("rollout restart", "deployment/"+name) }), " && ") + ")"
	}
	a.fleet.Problem(report.TwoBucketCounts,
		fmt.Sprintf("keys of %s have two owners, because pods hold the Leases of different bucket counts: %s", words.ListedSome("reconciler", names), strings.Join(words.Distinct(counts), "; ")),
		"a pod reads the count only when it starts, so "+fix)
	return true
}

// reportOldCount names the pods whose count is not the configured one, which is 0 if it is not known.
// Patched pods of another count than the holders' stand by.
func (a *leaseFleet) reportOldCount(configured int) {
	f := a.fleet
	pods := slices.DeleteFunc(slices.Clone(a.running), func(pod *candidate) bool { return pod.bucketCount == 0 })
	if len(pods) == 0 {
		return
	}
	wanted := configured
	if wanted == 0 {
		wanted = slices.MaxFunc(pods, func(p, q *candidate) int { return p.started.Compare(q.started) }).bucketCount
	}
	var old []string
	for _, pod := range pods {
		if pod.bucketCount != wanted {
			old = append(old, fmt.Sprintf("pod %s still runs %s", pod.Name, words.Counted(pod.bucketCount, "bucket")))
		}
	}
	switch {
	case len(old) == 0:
	case slices.ContainsFunc(pods, func(pod *candidate) bool { return pod.bucketCount != pods[0].bucketCount }):
		f.Problem(report.OldBucketCount, fmt.Sprintf("%s, where a new pod runs %d. Pods of one count stand idle until those of the other have gone", words.Some(old), wanted),
			"a pod reads the count only when it starts, so "+f.Restart())
	default:
		f.Notef("ConfigMap %s asks for %s, and %s. For that to take effect, %s", a.elector.Program.ConfigMapName, words.Counted(wanted, "bucket"), words.Some(old), f.Restart())
	}
}
