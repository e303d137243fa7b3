package argocd

import (
	"fmt"
	"slices"
	"strings"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/cli/words"
	"github.com/everyshard/everyshard/internal/cli/workload"
)

// pod is a pod with the settings that it acts on. A member's shard and count are those in its slot.
type pod struct {
	snapshot.ArgoPod
	// member is nil outside the fence.
	member *snapshot.Slot
}

func (a *argo) addPods() {
	for _, read := range a.read.Pods {
		p, role := pod{read, a.read.Leases.FenceSlot(read.Instance)}, report.Role("")
		if p.member != nil {
			p.Shard, p.Replicas, role = p.member.Shard.Index, p.member.Shard.Of, report.RoleMember
		}
		a.pods = append(a.pods, p)
		a.AddPod(p.Instance, role)
	}
}

func (a *argo) running() []pod {
	return slices.DeleteFunc(slices.Clone(a.pods), func(p pod) bool { return !p.Running })
}

// allFenced reports whether pods run, and all are members.
func (a *argo) allFenced() bool {
	running := a.running()
	return len(running) > 0 && !slices.ContainsFunc(running, func(p pod) bool { return p.member == nil })
}

// inUse returns the settings that most of the running pods have, or the template's.
func (a *argo) inUse() compat.ArgoSettings {
	chosen, votes := a.read.Template.ArgoSettings, map[compat.ArgoSettings]int{}
	chosen.Shard = 0
	for _, p := range a.running() {
		p.Shard = 0
		votes[p.ArgoSettings]++
	}
	for _, p := range a.running() {
		if p.Shard = 0; votes[p.ArgoSettings] > votes[chosen] {
			chosen = p.ArgoSettings
		}
	}
	return chosen
}

// checkAgreement looks for running pods that have, or may have, different settings.
func (a *argo) checkAgreement(finishRollout string) {
	var algorithms, outdated, earlier []string
	var edit workload.Edit
	for _, p := range a.running() {
		if !slices.Contains(algorithms, p.Algorithm) {
			algorithms = append(algorithms, p.Algorithm)
		}
		if p.Replicas != a.Count.Value {
			outdated = append(outdated, p.Name)
		}
		if i := slices.IndexFunc(p.Edits, func(e workload.Edit) bool { return p.StartedBefore(e.Time) }); i >= 0 {
			edit, earlier = p.Edits[i], append(earlier, p.Name)
		}
	}
	const disagree = ", so the pods disagree on who owns a cluster"
	if len(algorithms) > 1 {
		state := "the pods use the " + words.Listed("algorithm", algorithms)
		a.doubt("algorithms-differ", state+disagree, finishRollout, state)
	}
	if len(outdated) > 0 {
		state := fmt.Sprintf("%s: the replica count differs from the others' %d", words.Listed("pod", outdated), a.Count.Value)
		a.doubt("stale-count", state+disagree, finishRollout, state)
	}
	if len(earlier) > 0 && len(a.pods) > 1 {
		a.Notef("%s, which supplies %s, was edited after %s started, and pods read it only when they start. If that value changed, pods may disagree on who owns a cluster until all have restarted (%s)",
			edit.Object, edit.Key, words.Listed("pod", earlier), a.Restart())
	}
}

// checkShards gives each running pod its shard, and reports the shards that have several or none.
func (a *argo) checkShards(ifContested, ifUnclaimed string) {
	var down []string
	for i, p := range a.pods {
		if !p.Running {
			down = append(down, fmt.Sprintf("%s is %s", p.Name, p.Status))
		} else if p.Shard >= 0 && p.Shard < len(a.Buckets) {
			a.Own(p.Shard, i, report.Home)
		}
	}
	for _, shard := range a.BucketsIn(report.Contested) {
		owners := words.Listed("pod", a.Buckets[shard].Owners)
		a.doubt("contested", fmt.Sprintf("shard %d is managed by %s", shard, owners), ifContested, fmt.Sprintf("%s have shard %d", owners, shard))
	}
	unowned := words.Listed("shard", words.Numbers(a.BucketsIn(report.Unowned)))
	explained := slices.ContainsFunc(a.doubts, func(d doubt) bool { return d.Code == "stale-count" })
	switch {
	case len(a.BucketsIn(report.Unowned)) == 0:
	case len(down) > 0:
		a.doubt("pod-not-running", "no owner for "+unowned+": "+strings.Join(down, ", "), a.GetPodsRunning(), strings.Join(down, ", "))
	case !explained && ifUnclaimed != "":
		a.doubt("unclaimed", "no owner for "+unowned+": no running pod is known to have it", ifUnclaimed, "no pod has "+unowned)
	}
}
