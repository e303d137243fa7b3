package argocd

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/cli/judge/draft"
	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/cli/words"
	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/internal/injected/claims"
)

// pod is a pod with the settings that it acts on. A member's shard and count are those in its slot.
type pod struct {
	snapshot.ArgoPod
	// member is nil unless the pod keeps up a heartbeat in the fence.
	member *snapshot.Slot
	// works means that the pod is taken to be managing its clusters. If it runs and does not work, doubt says why.
	works bool
	doubt workload.Doubt
}

func (a *argo) addPods() {
	var patchedImages []string
	for _, read := range a.read.Pods {
		if a.read.Leases.FenceSlot(read.Instance) != nil {
			patchedImages = append(patchedImages, read.Container.Image)
		}
	}
	for _, read := range a.read.Pods {
		reported := read.Doubt(a.Now)
		p, role := a.weigh(read, reported, patchedImages)
		row := a.AddPod(p.Instance, reported, role)
		if p.member != nil {
			p.Shard, p.Replicas, row.Version = p.member.Shard.Index, p.member.Shard.Of, draft.Version(p.member.Release)
			a.NoteHeartbeat(p.Name, reported)
		} else if !a.isVouchedFor(read) && read.Replicas > 1 && (hostName(read) != read.Name || read.DeclaredShard != "") {
			p.Shard = unpatchedShard(read)
		}
		a.pods = append(a.pods, p)
	}
}

// weigh decides whether a pod works, by what Kubernetes says of it and by its heartbeat.
func (a *argo) weigh(read snapshot.ArgoPod, reported workload.Doubt, patchedImages []string) (pod, report.Role) {
	p, slot := pod{ArgoPod: read, doubt: reported}, a.read.Leases.LastFenceSlot(read.Instance)
	joined := slot != nil && slot.IsOf(read.Instance)
	switch {
	case !read.Running:
		return p, ""
	// A member beats six times in a lease duration.
	case joined && slot.State != claims.Gone && a.Now.Sub(slot.Renewed) <= slot.Duration()/2 && (reported.Kind != workload.Lost || slot.Renewed.After(reported.Since)):
		p.member, p.works = slot, true
		if slot.State == claims.Leaving {
			return p, report.RoleLeaving
		}
		return p, report.RoleMember
	case joined && reported.Kind == workload.Lost:
		return p, report.RoleSilent
	case slot != nil && slot.State == claims.Gone && read.Pod.DeletionTimestamp != nil && read.StartedBefore(slot.Renewed):
		return p, report.RoleLeft
	case joined:
		p.doubt = workload.Doubt{Kind: workload.Silent, Since: slot.Heard(), Why: "running, as Kubernetes has it, but its heartbeat has stopped"}
		return p, report.RoleSilent
	case reported.Kind == workload.Starting:
		return p, report.RoleStarting
	case reported.Kind == workload.NoDoubt && (slot != nil || len(patchedImages) > 0) && !read.Options.Disable && read.Pod.DeletionTimestamp == nil &&
		workload.MayBeStarting(read.Pod, read.Container.Name, a.Now, patchedImages):
		p.doubt = draft.Joining(workload.StartedAt(read.Pod, read.Container.Name))
		return p, report.RoleStarting
	}
	p.works = reported.Kind == workload.NoDoubt
	return p, ""
}

// isVouchedFor reports whether the operator says that the image is patched, and the pod does not turn the patch off.
func (a *argo) isVouchedFor(p snapshot.ArgoPod) bool { return a.vouched && !p.Options.Disable }

// running returns the pods that work.
func (a *argo) running() []pod {
	return slices.DeleteFunc(slices.Clone(a.pods), func(p pod) bool { return !p.works })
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
		a.doubt(report.AlgorithmsDiffer, state+disagree, finishRollout, state)
	}
	if len(outdated) > 0 {
		state := fmt.Sprintf("%s: the replica count differs from the others' %d", words.Listed("pod", outdated), a.Count.Value)
		a.doubt(report.StaleCount, state+disagree, finishRollout, state)
	}
	if len(earlier) > 0 && len(a.pods) > 1 {
		a.Notef("%s, which supplies %s, was edited after %s started, and pods read it only when they start. If that value changed, pods may disagree on who owns a cluster until all have restarted: %s",
			edit.Object, edit.Key, words.Listed("pod", earlier), a.Restart())
	}
}

// checkShards gives each working pod its shard, and reports the shards that have several or none.
func (a *argo) checkShards(ifContested, ifUnclaimed string) {
	var absent []draft.Absent
	for i, p := range a.pods {
		if p.works {
			a.Pods[i].BucketCount = p.Replicas
		} else if phase := p.Pod.Status.Phase; p.Ordinal >= 0 || phase != corev1.PodFailed && phase != corev1.PodSucceeded {
			absent = append(absent, draft.Absent{Instance: p.Instance, Doubt: p.doubt})
		}
		if p.works && p.Shard >= 0 && p.Shard < len(a.Buckets) {
			a.Own(p.Shard, i, report.Home)
		}
	}
	for _, shard := range a.BucketsIn(report.Contested) {
		owners := words.Listed("pod", a.Buckets[shard].Owners)
		a.doubt(report.SeveralOwners, fmt.Sprintf("shard %d is managed by %s", shard, owners), ifContested, fmt.Sprintf("%s have shard %d", owners, shard))
	}
	unowned := words.Listed("shard", words.Numbers(a.BucketsIn(report.Unowned)))
	explained := slices.ContainsFunc(a.doubts, func(d doubt) bool { return d.Code == report.StaleCount })
	switch {
	case len(a.BucketsIn(report.Unowned)) == 0:
	case len(absent) > 0:
		d := doubt{a.Absence(unowned, absent), strings.Join(words.Each(absent, draft.Absent.String), "; "), true}
		for _, shard := range a.BucketsIn(report.Unowned) {
			if i := slices.IndexFunc(absent, func(p draft.Absent) bool { return p.Ordinal == shard }); i >= 0 && a.read.Layout == snapshot.ByOrdinal {
				a.Buckets[shard].Since = absent[i].Since()
			}
			d.Outage = d.Join(a.Buckets[shard].Outage)
		}
		a.doubts = append(a.doubts, d)
	case !explained && ifUnclaimed != "":
		a.doubt(report.Unclaimed, "no owner for "+unowned+": no running pod is known to have it", ifUnclaimed, "no pod has "+unowned)
	}
}
