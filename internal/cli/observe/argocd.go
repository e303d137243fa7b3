package observe

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/cli/clustersecret"
	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/sharding"
)

const (
	argoProgram         = "argocd-application-controller"
	argoDynamicVariable = "ARGOCD_ENABLE_DYNAMIC_CLUSTER_DISTRIBUTION"
)

func isArgoCD(c corev1.Container) bool {
	return c.Name == argoProgram ||
		slices.ContainsFunc(slices.Concat(c.Command, c.Args), func(word string) bool { return path.Base(word) == argoProgram }) ||
		slices.ContainsFunc(c.Env, func(e corev1.EnvVar) bool {
			return e.Name == compat.ArgoReplicasVariable || e.Name == compat.ArgoAlgorithmVariable
		})
}

// observeArgoCD judges Argo CD's controller by what is safe with and without the
// patch: unlike a Knative fleet, a patched one leaves no trace in the API.
func (o *Observer) observeArgoCD(ctx context.Context, t target, container string) (*Fleet, error) {
	f := newFleet(t.set, container)
	f.Mode = ArgoCD
	template := t.templateInstance(ctx, container, 0)
	declared := template.env.Get(compat.ArgoReplicasVariable)
	algorithm, algorithmErr := compat.ParseArgoAlgorithm(argoAlgorithm(template, container))
	settings, _ := compat.ReadArgoSettings(template.env.Get, template.name)
	dynamic := strings.EqualFold(template.env.Get(argoDynamicVariable), "true")
	if err := template.env.Err(); err != nil {
		return nil, err
	}
	if dynamic {
		f.Error = argoDynamicVariable + " is on, so shards follow a Deployment and not this StatefulSet"
		return f, nil
	}
	if o.Key != nil {
		f.notef("--key does not apply to Argo CD, which shards by cluster: see everyshard plan clusters")
	}
	f.Count = &Count{Value: settings.Replicas, Source: compat.ArgoReplicasVariable}
	if algorithmErr != nil {
		f.problem("bad-variable", "the sharding algorithm is not valid", algorithmErr.Error())
	}
	countIsRight := f.checkArgoCount(t, declared)
	if err := f.listArgoPods(ctx, t, countIsRight); err != nil {
		return nil, err
	}

	secrets, err := o.Connection.Client.CoreV1().Secrets(f.Namespace).List(ctx, metav1.ListOptions{LabelSelector: clustersecret.Selector})
	if err != nil {
		// What is known already is worth reporting.
		f.Error = "duplicate servers and pins were not checked: " + o.Connection.Explain(err).Error()
		return f, nil
	}
	return f, f.checkClusters(secrets.Items, sharding.Algorithm(algorithm))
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
func (f *Fleet) checkArgoCount(t target, declared string) (right bool) {
	// Stock takes whatever does not parse, a trailing space included, for one shard.
	count, err := strconv.Atoi(declared)
	if f.Replicas == 0 {
		f.problem("no-replicas", "no cluster has an owner: the StatefulSet has 0 replicas", "scale it up")
		return false
	}
	fix := fmt.Sprintf("%s %s=%d", f.kubectl("set env", "statefulset/"+t.set.Name), compat.ArgoReplicasVariable, f.Replicas)
	state := fmt.Sprintf("%s=%q, and the StatefulSet has %s", compat.ArgoReplicasVariable, declared, counted(f.Replicas, "replica"))
	if declared == "" {
		state = fmt.Sprintf("%s is not set, and the StatefulSet has %s", compat.ArgoReplicasVariable, counted(f.Replicas, "replica"))
	}
	switch {
	case declared != "" && (err != nil || count < 0):
		f.problem("bad-variable", state+": stock cannot read that number, so each of its pods manages every cluster", fix)
	case max(count, 1) == f.Replicas:
		return true
	case count > f.Replicas:
		f.problem("stale-count", fmt.Sprintf("%s: the clusters of shards from %d up have no owner", state, f.Replicas), fix)
	case count <= 1:
		f.problem("stale-count", state+": each stock pod manages every cluster", fix)
	default:
		f.problem("stale-count", fmt.Sprintf("%s: pods from ordinal %d up have no shard, and stock ones above it manage shard 0 a second time", state, count), fix)
	}
	return false
}

func (f *Fleet) listArgoPods(ctx context.Context, t target, countIsRight bool) error {
	for range f.Count.Value {
		f.addBucket("")
	}
	var down, outdated []string
	for p, s := range t.instances(ctx, f.Container) {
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
			"finish the rollout: "+f.kubectl("rollout status", "statefulset/"+f.StatefulSet))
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
		f.problem("pod-not-running", message+": "+strings.Join(down, ", "), "get the pods running ("+f.kubectl("describe", "statefulset/"+f.StatefulSet)+")")
	case countIsRight && len(outdated) == 0:
		f.problem("unclaimed", message+": no pod has that shard", ownShard)
	}
	return nil
}

// checkClusters reports duplicate servers and bad pins, and never a credential.
func (f *Fleet) checkClusters(secrets []corev1.Secret, algorithm sharding.Algorithm) error {
	var clusters []sharding.Cluster
	// Both are by the server of a warning. Only where a Secret is unpinned does stock's choice of duplicate matter.
	names, unpinned := map[string][]string{}, map[string]bool{}
	for _, secret := range secrets {
		read := clustersecret.Secret{Name: secret.Name, UID: string(secret.UID), SkipReconcile: secret.Annotations[clustersecret.SkipAnnotation], Data: secret.Data}
		if err := read.CheckConfig(); err != nil {
			f.notef("Argo CD ignores Secret %s, because %v", secret.Name, err)
			continue
		}
		cluster, faults := read.Cluster()
		// The name to show is the one that kubectl takes.
		cluster.Name = secret.Name
		pin := string(secret.Data["shard"])
		spaced := pin != strings.TrimSpace(pin)
		if _, err := sharding.ParsePin(pin); err != nil {
			f.problem(string(sharding.IgnoredPin), fmt.Sprintf("the pin %.24q of Secret %s is no number, so it is ignored", pin, secret.Name), "write a whole number, such as 1, or remove the pin")
		} else {
			for _, fault := range faults {
				f.notef("Secret %s: %s", secret.Name, fault)
			}
		}
		if cluster.Shard != nil && spaced {
			f.notef("stock ignores the pin %.24q of Secret %s because of its whitespace; a patched controller follows it", pin, secret.Name)
		}
		server := sharding.RedactServer(sharding.CanonicalServer(cluster.Server))
		names[server] = append(names[server], secret.Name)
		unpinned[server] = unpinned[server] || cluster.Shard == nil || spaced
		clusters = append(clusters, cluster)
	}
	assignment, err := sharding.Assign(algorithm, f.Count.Value, clusters, nil)
	if err != nil {
		return err
	}
	// Only a patched controller knows the algorithms that go by URL.
	duplicatesAreSafe := f.Count.Value == 1 || !algorithm.UsesIDs()
	for _, warning := range assignment.Warnings() {
		if warning.Kind != sharding.DuplicateServer {
			message, fix := warning.Message, "edit the Secrets"
			if i := strings.LastIndex(message, ": "); i >= 0 {
				message, fix = message[:i], message[i+len(": "):]
			}
			f.problem(string(warning.Kind), message, fix)
			continue
		}
		message := fmt.Sprintf("%s are duplicates of the server %q", listed("Secret", names[warning.Server]), warning.Server)
		if duplicatesAreSafe || !unpinned[warning.Server] {
			f.notef("%s", message)
			continue
		}
		f.problem(string(warning.Kind), message+", so stock replicas can give it two owners or none",
			"pin each of them to the same shard, or keep only one; a patched controller (everyshard patch) needs neither, but status cannot tell that it is patched")
	}
	return nil
}
