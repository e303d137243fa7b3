package observe

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/cli/workload"
)

const argoDynamicVariable = "ARGOCD_ENABLE_DYNAMIC_CLUSTER_DISTRIBUTION"

// observeArgoCD judges a StatefulSet of Argo CD's controller by what is safe with and without
// the patch, unless the fence's Leases show more. It returns nil for one that another fleet includes.
func (o *Observer) observeArgoCD(ctx context.Context, es *elections, t target, container string) (*Fleet, error) {
	f, template := newFleet(t.set, container), t.templateInstance(ctx, container, 0)
	if isDynamic(template) {
		f.Mode, f.Error = ArgoCD, argoDynamicVariable+" is on, so shards follow a Deployment and not this StatefulSet"
		return f, nil
	}
	if isOneShardOfSeveral(template, f.Replicas) {
		return o.observeShards(ctx, es, t.sources, f, template)
	}
	a, err := newArgo(ctx, es, f, template)
	if err != nil {
		return nil, err
	}
	if err := a.addPods(t.instances(ctx, container), container); err != nil {
		return nil, err
	}

	ownShard := fmt.Sprintf("remove %s, so that each pod takes the shard of its ordinal", compat.ArgoShardVariable)
	if start, _ := workload.Ordinals(t.set); start > 0 {
		ownShard = "let the StatefulSet's ordinals start at 0, as shards do"
	}
	ifUnclaimed := ownShard
	if !a.checkCount(t.set) {
		ifUnclaimed = ""
	}
	a.checkAgreement(f.finishRollout(t.set))
	a.checkShards(ownShard, ifUnclaimed)
	return f, o.checkClusters(ctx, a)
}

func isDynamic(s instance) bool { return strings.EqualFold(s.env.Get(argoDynamicVariable), "true") }

func (f *Fleet) addShards(count int, source string) {
	f.Count = &Count{Value: count, Source: source}
	for range count {
		f.addBucket("")
	}
}

// checkCount takes the count that the pods use, and reports one that differs from the StatefulSet.
func (a *argo) checkCount(set *appsv1.StatefulSet) (right bool) {
	const variable = compat.ArgoReplicasVariable
	count, declared, next := a.inUse().Replicas, a.template.env.Get(variable), a.template.Replicas
	for _, p := range a.running() {
		if p.Replicas == count {
			declared = p.env.Get(variable)
		}
	}
	// Stock takes whatever does not parse, a trailing space included, for one shard.
	parsed, err := strconv.Atoi(declared)
	followed, source := a.allFenced() && count != max(parsed, 1), variable
	if followed {
		source = "statefulset"
	}
	a.addShards(count, source)

	fix := a.orAtSource(set, fmt.Sprintf("set %s to %d", variable, a.Replicas), a.kubectl("set env", a.object(), "-c", a.Container, fmt.Sprintf("%s=%d", variable, a.Replicas)))
	if next == a.Replicas && count != next {
		fix = a.finishRollout(set)
	}
	state := fmt.Sprintf("%s=%q, and the StatefulSet has %s", variable, declared, counted(a.Replicas, "replica"))
	if declared == "" {
		state = fmt.Sprintf("%s is not set, and the StatefulSet has %s", variable, counted(a.Replicas, "replica"))
	}
	switch {
	case a.Replicas == 0:
		a.problem("no-replicas", "no cluster has an owner: the StatefulSet has 0 replicas", a.scaleUp(set, count))
	case followed && count == a.Replicas:
		a.notef("%s. The pods go by the StatefulSet, but unpatched ones would not: before a rollback, %s", state, fix)
		return true
	case declared != "" && (err != nil || parsed < 0):
		a.problem("bad-variable", state+": that is no number, so each unpatched pod manages every cluster", fix)
	case count == a.Replicas:
		if next != count {
			a.notef("the pod template has %s=%d and the pods %d, so clusters may get two owners or none as pods restart: %s", variable, next, count, fix)
		}
		return true
	case count > a.Replicas:
		a.doubt("stale-count", fmt.Sprintf("%s: the clusters of shards from %d up have no owner", state, a.Replicas), fix, state)
	case count == 1:
		a.doubt("stale-count", state+": each unpatched pod manages every cluster", fix, state)
	default:
		a.doubt("stale-count", fmt.Sprintf("%s: pods from ordinal %d up have no shard, and unpatched ones above it manage shard 0 a second time", state, count), fix, state)
	}
	return false
}
