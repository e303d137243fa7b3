package argocd

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/cli/judge/draft"
	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/cli/words"
	"github.com/everyshard/everyshard/internal/cli/workload"
)

func (a *argo) checkStatefulSet() {
	ownShard := a.FinishRollout()
	switch byHostName := a.checkHostNames(); {
	case byHostName != "":
		ownShard = byHostName
	case a.Workload.Start > 0:
		ownShard = "let the StatefulSet's ordinals start at 0, as shards do"
	case compat.ArgoShardIsSet(a.read.Template.DeclaredShard):
		ownShard = fmt.Sprintf("remove %s, so that each pod takes the shard of its ordinal", compat.ArgoShardVariable)
	}
	ifUnclaimed := ownShard
	if !a.checkCount() {
		ifUnclaimed = ""
	}
	a.checkAgreement(a.FinishRollout())
	a.checkShards(ownShard, ifUnclaimed)
}

// checkPerShard judges all of a namespace's workloads that run one shard each as one fleet.
func (a *argo) checkPerShard() {
	a.Replicas = 0
	var stopped []string
	for _, part := range a.read.Parts {
		a.Workloads, a.Replicas = append(a.Workloads, part.Object()), a.Replicas+part.Replicas
		if part.Replicas == 0 {
			stopped = append(stopped, draft.Scale(part, 1))
		}
	}
	oneEach := fmt.Sprintf("run one workload for each shard from 0 to %d, each with its own %s", a.inUse().Replicas-1, compat.ArgoShardVariable)
	ifUnclaimed := oneEach
	if len(stopped) > 0 {
		ifUnclaimed = "scale up the workloads that have no replica (" + strings.Join(stopped, " && ") + ")"
	}
	a.addShards(a.inUse().Replicas, compat.ArgoReplicasVariable)
	a.checkAgreement("give every workload the same " + compat.ArgoReplicasVariable + " and algorithm, and let their rollouts finish")
	a.checkShards(oneEach, ifUnclaimed)
}

// checkDynamic gives each pod that is no member the shard under which it has written its name.
func (a *argo) checkDynamic() {
	count := a.checkFollowed()
	a.addShards(count, "deployment")
	for i := range a.pods {
		p := &a.pods[i]
		if p.member != nil {
			continue
		}
		// Argo CD leaves the ConfigMap alone for a sole replica, and a pod with the variable takes its shard from any other.
		declared, err := strconv.Atoi(p.DeclaredShard)
		switch p.Shard, p.Replicas = compat.ArgoNoShard, count; {
		case count == 1:
			p.Shard = 0
		case err == nil && declared >= 0 && declared < count:
			p.Shard = declared
		default:
			for _, entry := range a.read.Taken {
				if workload.ShortHost(entry.ControllerName) == workload.Host(p.Pod) {
					p.Shard = entry.ShardNumber
				}
			}
		}
	}
	if set := a.read.Namesake; set != nil && set.Replicas > 0 {
		a.Problem(report.SeveralOwners, fmt.Sprintf("StatefulSet %s runs the controller too, so its pods and the Deployment's manage the same clusters", set.Name),
			"scale the StatefulSet to 0 ("+draft.Scale(set, 0)+")")
	}
	a.checkAgreement(a.FinishRollout())
	ifContested := "leave one entry for each shard in ConfigMap " + snapshot.ShardConfigMap
	if compat.ArgoShardIsSet(a.read.Template.DeclaredShard) {
		ifContested = fmt.Sprintf("remove %s, so that each pod takes a shard of its own", compat.ArgoShardVariable)
	} else if count == 1 {
		ifContested = a.FinishRollout()
	}
	a.checkShards(ifContested,
		"wait for a pod to take it in ConfigMap "+snapshot.ShardConfigMap+"; if this lasts, check that the pods have a readiness probe and may write that ConfigMap, and read their logs")
	a.dateFreeShards()
}

// checkFollowed returns the number of shards under dynamic distribution, which is the replicas of the Deployment that a variable names.
func (a *argo) checkFollowed() (count int) {
	followed := a.read.Followed
	fix := draft.OrAtSource(a.Workload, "name this Deployment in "+snapshot.DeploymentVariable,
		a.KubectlWorkload("set env", "-c", a.Container, snapshot.DeploymentVariable+"="+a.Deployment))
	switch missing := fmt.Sprintf("the pods count the replicas of Deployment %.63q, which does not exist, so a pod exits as it starts", a.read.FollowedName); {
	case followed == nil && a.read.Namespace != a.Namespace:
		// The other namespace's Deployments may not have been listed.
	case followed == nil && len(a.running()) == 0:
		a.Problem(report.BadVariable, missing, fix)
	case followed == nil:
		a.Notef("%s: %s", missing, fix)
	case followed.Replicas != a.Replicas:
		a.Problem(report.StaleCount, fmt.Sprintf("the pods count the replicas of Deployment %s, which has %d, and not their own Deployment's %d", followed.Name, followed.Replicas, a.Replicas), fix)
		return max(1, followed.Replicas)
	}
	return a.Replicas
}

// dateFreeShards says since when each free shard's entry has had no heartbeat, and when a pod that has no shard may take it.
func (a *argo) dateFreeShards() {
	var outage report.Outage
	hasTaker := slices.ContainsFunc(a.pods, func(p pod) bool { return p.Running && p.doubt.Kind != workload.Lost && p.Shard < 0 })
	for _, entry := range a.read.Taken {
		if slices.Contains(a.BucketsIn(report.Unowned), entry.ShardNumber) && !entry.HeartbeatTime.IsZero() {
			b := &a.Buckets[entry.ShardNumber]
			if b.Since = entry.HeartbeatTime.Time; hasTaker {
				b.TakeoverAt = b.Since.Add(a.read.HeartbeatTimeout)
			}
			outage = outage.Join(b.Outage)
		}
	}
	for i, d := range a.doubts {
		if d.isAbsence || d.Code == report.Unclaimed {
			a.doubts[i].Outage = d.Join(outage)
		}
	}
}

func (a *argo) checkUnsharded() {
	a.addShards(1, compat.ArgoReplicasVariable)
	for i := range a.pods {
		a.pods[i].Shard, a.pods[i].Replicas = 0, 1
	}
	a.checkAgreement(a.FinishRollout())
	a.checkShards(a.FinishRollout(), a.GetPodsRunning())
}

func (a *argo) reportNoOrdinals() {
	a.Problem(report.NoOrdinal,
		fmt.Sprintf("Deployment %s has %s and %s, but its pods have no ordinal to take a shard from. Unpatched, they all manage the same shard, and any other has no owner; patched, they do that or manage nothing",
			a.Deployment, words.Counted(a.Replicas, "replica"), words.Counted(a.read.Template.Replicas, "shard")),
		draft.OrAtSource(a.Workload, "run the controller as a StatefulSet, or install Argo CD's dynamic cluster distribution. Until then, run one replica",
			draft.Scale(a.Workload, 1)+" && "+a.KubectlWorkload("set env", "-c", a.Container, compat.ArgoReplicasVariable+"=1", compat.ArgoShardVariable+"-")))
}

func (a *argo) addShards(count int, source string) {
	a.Count, a.Buckets = &report.Count{Value: count, Source: source}, draft.Unowned(make([]string, count))
}

// checkCount takes the count that the pods use, and reports one that differs from the StatefulSet.
func (a *argo) checkCount() (right bool) {
	const variable = compat.ArgoReplicasVariable
	count, declared, next := a.inUse().Replicas, a.read.Template.DeclaredReplicas, a.read.Template.Replicas
	for _, p := range a.running() {
		if p.Replicas == count {
			declared = p.DeclaredReplicas
		}
	}
	// An unpatched pod takes whatever does not parse, a trailing space included, for one shard.
	parsed, err := strconv.Atoi(declared)
	followed, source := a.allFenced() && count != max(parsed, 1), variable
	if followed {
		source = "statefulset"
	}
	a.addShards(count, source)

	fix := draft.OrAtSource(a.Workload, fmt.Sprintf("set %s to %d", variable, a.Replicas), a.KubectlWorkload("set env", "-c", a.Container, fmt.Sprintf("%s=%d", variable, a.Replicas)))
	if next == a.Replicas && count != next {
		fix = a.FinishRollout()
	}
	state := fmt.Sprintf("%s=%q, and the StatefulSet has %s", variable, declared, words.Counted(a.Replicas, "replica"))
	if declared == "" {
		state = fmt.Sprintf("%s is not set, and the StatefulSet has %s", variable, words.Counted(a.Replicas, "replica"))
	}
	switch {
	case a.Replicas == 0:
		a.Problem(report.NoReplicas, "no cluster has an owner: the StatefulSet has 0 replicas", a.ScaleUp(count))
	case followed && count == a.Replicas:
		a.Notef("%s. The pods go by the StatefulSet, but unpatched ones would not: before a rollback, %s", state, fix)
		return true
	case followed:
		// To set the variable now would restart every pod, for a change that they are about to follow.
		a.doubt(report.StaleCount, fmt.Sprintf("the pods have yet to follow the StatefulSet from %d shards to %d", count, a.Replicas),
			"wait; if this lasts, check that the pods may still read their StatefulSet ("+a.Everyshard("enable")+")", state)
	case declared != "" && (err != nil || parsed < 0):
		a.Problem(report.BadVariable, state+": that is no number, so each unpatched pod manages every cluster", fix)
	case count == a.Replicas:
		if next != count {
			a.Notef("the pod template has %s=%d and the pods %d, so clusters may get two owners or none as pods restart: %s", variable, next, count, fix)
		}
		return true
	case count > a.Replicas:
		a.doubt(report.StaleCount, fmt.Sprintf("%s: the clusters of shards from %d up have no owner", state, a.Replicas), fix, state)
	case count == 1:
		a.doubt(report.StaleCount, state+": each unpatched pod manages every cluster", fix, state)
	default:
		a.doubt(report.StaleCount, fmt.Sprintf("%s: pods from ordinal %d up have no shard, and unpatched ones above it manage shard 0 a second time", state, count), fix, state)
	}
	return false
}
