package fleet

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/test/internal/images"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/probe"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// In a fleet of the image Argo, each cluster is what layouts call a bucket. Its algorithm is
// round-robin unless set, so cluster c is on shard c modulo the replicas.

// DeployArgo is Deploy for that image.
func DeployArgo(t *testing.T, s Spec) *Fleet {
	s.Image = images.Argo
	return Deploy(t, s)
}

func (f *Fleet) describeArgo(w *rig.Workload) {
	w.ArgoCD, w.LeaseMode = true, true
	w.Env[compat.ArgoReplicasVariable], w.Env[compat.ArgoAlgorithmVariable] = fmt.Sprint(f.Replicas), "round-robin"
	w.Env[compat.ArgoLeaseDurationVariable] = f.Timings["lease-duration"]
	if f.Deployment {
		w.Env[probe.DynamicVariable] = "true"
	}
}

func (f *Fleet) secrets() typedcorev1.SecretInterface {
	return f.Client.CoreV1().Secrets(f.Workload.Namespace)
}

// Server is a cluster's URL, which nothing dials.
func Server(cluster int) string { return fmt.Sprintf("https://c%d.example.com", cluster) }

// SecretOf is the name of a cluster's first Secret.
func SecretOf(cluster int) string { return fmt.Sprintf("cluster-%04d", cluster) }

func (f *Fleet) registerClusters() {
	f.names, f.BucketOf = nil, map[string]int{}
	// The stand-in has no entry for its own cluster, and says so as Argo CD would.
	settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "argocd-cm"}, Data: map[string]string{"cluster.inClusterEnabled": "false"}}
	_, err := f.configMaps().Create(f.Context(), settings, metav1.CreateOptions{})
	f.Must(err)
	for cluster := range f.Buckets {
		f.names, f.BucketOf[Server(cluster)] = append(f.names, Server(cluster)), cluster
		f.AddSecret(SecretOf(cluster), Server(cluster))
	}
}

// AddSecret registers a server. The name takes the place of the Secret's UID.
func (f *Fleet) AddSecret(name, server string) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, StringData: map[string]string{"server": server}}
	secret.Labels = map[string]string{"argocd.argoproj.io/secret-type": "cluster"}
	_, err := f.secrets().Create(f.Context(), secret, metav1.CreateOptions{})
	f.Must(err)
}

// DeleteSecret deletes one.
func (f *Fleet) DeleteSecret(name string) {
	f.Must(f.secrets().Delete(f.Context(), name, metav1.DeleteOptions{}))
}

// SetInSecret changes an entry of a cluster's first Secret.
func (f *Fleet) SetInSecret(cluster int, entry, value string) {
	patch := fmt.Appendf(nil, `{"stringData":{%q:%q}}`, entry, value)
	_, err := f.secrets().Patch(f.Context(), SecretOf(cluster), types.MergePatchType, patch, metav1.PatchOptions{})
	f.Must(err)
}

// Annotate sets an annotation of a cluster's first Secret.
func (f *Fleet) Annotate(cluster int, annotation, value string) {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, annotation, value)
	_, err := f.secrets().Patch(f.Context(), SecretOf(cluster), types.MergePatchType, patch, metav1.PatchOptions{})
	f.Must(err)
}

// Pin puts a cluster on a shard.
func (f *Fleet) Pin(cluster, shard int) { f.SetInSecret(cluster, "shard", fmt.Sprint(shard)) }

// GiveShard does for a Deployment's pod what dynamic distribution does.
func (f *Fleet) GiveShard(ordinal, shard int) {
	f.setEntry(rig.LeaderElectionConfigMap, f.Process(ordinal).Pod, fmt.Sprint(shard))
}

// AwaitEvent waits until a pod reports something of a cluster after since.
func (f *Fleet) AwaitEvent(since time.Time, kind journal.Kind, ordinal, cluster int) {
	f.Helper()
	f.Await(fmt.Sprintf("pod %d to report %s of cluster %d", ordinal, kind, cluster), func() bool {
		return slices.ContainsFunc(f.Journal.Events(since, kind), func(e journal.Event) bool { return f.Ordinal(e.Process) == ordinal && e.Key == Server(cluster) })
	})
}

// Moves returns, for each time after since that a cluster passed to another pod, the
// time from the end of the old owner's last step to the start of the new owner's first.
func (f *Fleet) Moves(since time.Time) (gaps []time.Duration) {
	last := map[journal.Work]journal.Reconcile{}
	for _, r := range f.Journal.Reconciles(journal.Ever) {
		if before, found := last[r.Work]; found && r.Start.After(since) && before.Process.Pod != r.Process.Pod {
			gaps = append(gaps, r.Start.Sub(before.End))
		}
		last[r.Work] = r
	}
	return gaps
}
