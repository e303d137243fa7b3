package observe

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/sharding"
)

const argoDynamicVariable = "ARGOCD_ENABLE_DYNAMIC_CLUSTER_DISTRIBUTION"

// observeArgoCD judges Argo CD's controller by what is safe with and without the
// patch: unlike a Knative fleet, a patched one leaves no trace in the API.
func (o *Observer) observeArgoCD(ctx context.Context, t target, container string) (*Fleet, error) {
	f := newFleet(t.set, container)
	f.Mode = ArgoCD
	template := t.templateInstance(ctx, container, 0)
	declared := template.env.Get(compat.ArgoReplicasVariable)
	settings, _ := compat.ReadArgoSettings(template.env.Get, template.name)
	ownShard := template.env.Get(compat.ArgoShardVariable)
	dynamic, algorithm := isDynamic(template), f.checkArgoAlgorithm(template)
	if err := template.env.Err(); err != nil {
		return nil, err
	}
	if dynamic {
		f.Error = argoDynamicVariable + " is on, so shards follow a Deployment and not this StatefulSet"
		return f, nil
	}
	if f.isOneShardOfSeveral(ownShard, settings) {
		return f, nil
	}
	f.addShards(settings.Replicas, compat.ArgoReplicasVariable)
	countIsRight := f.checkArgoCount(declared)
	instances := t.instances(ctx, container)
	if err := f.listArgoPods(t, instances, countIsRight); err != nil {
		return nil, err
	}
	if err := f.checkArgoAgreement(t, instances); err != nil {
		return nil, err
	}
	return f, o.checkClusters(ctx, f, sharding.Algorithm(algorithm))
}

func isDynamic(s instance) bool { return strings.EqualFold(s.env.Get(argoDynamicVariable), "true") }

// isOneShardOfSeveral recognises an install with a workload for each shard, and gives up on it.
func (f *Fleet) isOneShardOfSeveral(shardVariable string, settings compat.ArgoSettings) bool {
	shard, err := strconv.Atoi(strings.TrimSpace(shardVariable))
	if err != nil || shard < 0 || shard >= settings.Replicas || f.Replicas != 1 || settings.Replicas == 1 {
		return false
	}
	f.Error = fmt.Sprintf("%s gives this workload shard %d of %d, and status does not judge shards that are spread over several workloads", compat.ArgoShardVariable, shard, settings.Replicas)
	return true
}

func (f *Fleet) addShards(count int, source string) {
	f.Count = &Count{Value: count, Source: source}
	for range count {
		f.addBucket("")
	}
}

// checkArgoAlgorithm returns the algorithm that a pod of the template would use.
func (f *Fleet) checkArgoAlgorithm(template instance) string {
	algorithm, err := compat.ParseArgoAlgorithm(argoAlgorithm(template, f.Container))
	if err != nil {
		f.problem("bad-variable", "the sharding algorithm is not valid", err.Error())
	}
	return algorithm
}

// checkArgoAgreement looks for running pods that have, or may have, different settings.
func (f *Fleet) checkArgoAgreement(t target, instances []instance) error {
	var algorithms, earlier []string
	var edit workload.Edit
	for _, s := range instances {
		algorithm, _ := compat.ParseArgoAlgorithm(argoAlgorithm(s, f.Container))
		if err := s.env.Err(); err != nil {
			return fmt.Errorf("pod %s: %w", s.name, err)
		}
		if !s.running {
			continue
		}
		if !slices.Contains(algorithms, algorithm) {
			algorithms = append(algorithms, algorithm)
		}
		edits := s.env.Edits()
		if i := slices.IndexFunc(edits, func(e workload.Edit) bool { return workload.StartedBefore(s.pod, f.Container, e.Time) }); i >= 0 {
			edit, earlier = edits[i], append(earlier, s.name)
		}
	}
	if len(algorithms) > 1 {
		f.problem("algorithms-differ", fmt.Sprintf("the pods use the %s, so they disagree on who owns a cluster", listed("algorithm", algorithms)), f.finishRollout(t.set))
	}
	if len(earlier) > 0 && len(instances) > 1 {
		f.notef("%s, which supplies %s, was edited after %s started, and pods read it only when they start. If that value changed, pods may disagree on who owns a cluster until all have restarted (%s)",
			edit.Object, edit.Key, listed("pod", earlier), f.restart())
	}
	return nil
}

var shardingMethod = regexp.MustCompile(`(?:^|\s)--sharding-method[=\s]+(\S+)`)

// argoAlgorithm returns the value of the flag, or else of the variable.
func argoAlgorithm(s instance, container string) string {
	if flags := shardingMethod.FindAllStringSubmatch(strings.Join(s.commandLine(container), " "), -1); flags != nil {
		return s.env.Expand(flags[len(flags)-1][1])
	}
	return s.env.Get(compat.ArgoAlgorithmVariable)
}

// checkArgoCount reports a replica variable that differs from the StatefulSet.
func (f *Fleet) checkArgoCount(declared string) (right bool) {
	// Stock takes whatever does not parse, a trailing space included, for one shard.
	count, err := strconv.Atoi(declared)
	if f.Replicas == 0 {
		f.problem("no-replicas", "no cluster has an owner: the StatefulSet has 0 replicas", "scale it up")
		return false
	}
	fix := fmt.Sprintf("%s %s=%d", f.kubectl("set env", f.object()), compat.ArgoReplicasVariable, f.Replicas)
	state := fmt.Sprintf("%s=%q, and the StatefulSet has %s", compat.ArgoReplicasVariable, declared, counted(f.Replicas, "replica"))
	if declared == "" {
		state = fmt.Sprintf("%s is not set, and the StatefulSet has %s", compat.ArgoReplicasVariable, counted(f.Replicas, "replica"))
	}
	switch {
	case declared != "" && (err != nil || count < 0):
		f.problem("bad-variable", state+": that is no number, so each unpatched pod manages every cluster", fix)
	case max(count, 1) == f.Replicas:
		return true
	case count > f.Replicas:
		f.problem("stale-count", fmt.Sprintf("%s: the clusters of shards from %d up have no owner", state, f.Replicas), fix)
	case count <= 1:
		f.problem("stale-count", state+": each unpatched pod manages every cluster", fix)
	default:
		f.problem("stale-count", fmt.Sprintf("%s: pods from ordinal %d up have no shard, and unpatched ones above it manage shard 0 a second time", state, count), fix)
	}
	return false
}

func (f *Fleet) listArgoPods(t target, instances []instance, countIsRight bool) error {
	var down, outdated []string
	for p, s := range instances {
		settings, _ := compat.ReadArgoSettings(s.env.Get, s.name)
		if err := s.env.Err(); err != nil {
			return fmt.Errorf("pod %s: %w", s.name, err)
		}
		f.Pods = append(f.Pods, s.row(""))
		switch {
		case !s.running:
			down = append(down, fmt.Sprintf("%s is %s", s.name, s.status))
		case settings.Replicas != f.Count.Value:
			outdated = append(outdated, s.name)
		case settings.Shard != compat.ArgoNoShard:
			f.own(settings.Shard, p, Home)
		}
	}
	if len(outdated) > 0 {
		f.problem("stale-count", fmt.Sprintf("%s: %s differs from the template's, so the replicas disagree on who owns a cluster", listed("pod", outdated), compat.ArgoReplicasVariable),
			f.finishRollout(t.set))
	}
	start, _ := workload.Ordinals(t.set)
	ownShard := fmt.Sprintf("remove %s, so that each pod takes the shard of its ordinal", compat.ArgoShardVariable)
	if start > 0 {
		ownShard = "let the StatefulSet's ordinals start at 0, as shards do"
	}
	for _, shard := range f.bucketsIn(Contested) {
		f.problem("contested", fmt.Sprintf("shard %d is managed by %s", shard, listed("pod", f.Buckets[shard].Owners)), ownShard)
	}
	unowned := f.bucketsIn(Unowned)
	message := "no owner for " + listed("shard", numbers(unowned))
	switch {
	case len(unowned) == 0:
	case len(down) > 0:
		f.problem("pod-not-running", message+": "+strings.Join(down, ", "), "get the pods running ("+f.kubectl("describe", f.object())+")")
	case countIsRight && len(outdated) == 0:
		f.problem("unclaimed", message+": no pod has that shard", ownShard)
	}
	return nil
}
