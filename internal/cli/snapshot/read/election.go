package read

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/everyshard/everyshard/internal/cli/access"
	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/cli/workload"
)

// leaseReader returns a function that gives a namespace's Leases. For all namespaces one list serves;
// if that list fails, each namespace is asked for alone, and reports its own error.
func (r *Reader) leaseReader(ctx context.Context) func(namespace string) (*snapshot.Leases, error) {
	if r.query.Namespace == metav1.NamespaceAll {
		now := r.conn.ServerTime()
		if all, err := Leases(ctx, r.client, metav1.NamespaceAll, metav1.ListOptions{FieldSelector: "metadata.namespace!=" + corev1.NamespaceNodeLease}); err == nil {
			return once(func(namespace string) (*snapshot.Leases, error) { return snapshot.NewLeases(namespace, all, now), nil })
		}
	}
	return func(namespace string) (*snapshot.Leases, error) {
		now := r.conn.ServerTime()
		all, err := Leases(ctx, r.client, namespace, metav1.ListOptions{})
		return snapshot.NewLeases(namespace, all, now), err
	}
}

type electionID struct{ leaseNamespace, podNamespace string }

func (l *look) readElection(id electionID) (*snapshot.Election, error) {
	leases, err := l.leases(id.leaseNamespace)
	if err != nil {
		return nil, err
	}
	e := &snapshot.Election{Leases: leases, PodNamespace: id.podNamespace, Deployments: map[string]*workload.Workload{}}
	for _, d := range l.deployments {
		if d.Namespace == id.podNamespace {
			e.Deployments[d.Name] = d
		}
	}
	return e, nil
}

// readElector returns nil if the account may not read the workload's election, and nothing suggests that the workload is Knative's.
func (l *look) readElector(ctx context.Context, w *workload.Workload) (*snapshot.Elector, error) {
	e, err := snapshot.NewElector(w, l.sources, l.query.Name != "")
	if err != nil {
		return nil, err
	}
	program := &e.Program
	election, err := l.electionWithPods(electionID{leaseNamespace: program.Namespace, podNamespace: w.Namespace}, e.Evident || e.Operator != nil)
	if apierrors.IsForbidden(err) && program.Spec == nil && e.Operator == nil && l.query.Name == "" {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if program.Spec != nil && (len(election.Buckets) > 0 || e.Evident) {
		if program.ConfigMap, err = l.configMap(types.NamespacedName{Namespace: program.Namespace, Name: program.ConfigMapName}); err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
	}
	e.Join(election, w, l.sources)
	// A review asks about the workload's own namespace.
	if program.Spec == nil || program.Namespace != w.Namespace || program.DisablesHA || !mayBeRefused(w, election) {
		return e, nil
	}
	rule := access.UseLeases(w)
	// An unpatched pod needs no more than these, and a patched one then elects as it does.
	rule.Verbs = []string{"get", "create", "update"}
	e.MayElect, err = l.review(ctx, w, rule)
	return e, err
}

// electionWithPods lists the pods only if a Lease or the caller gives a reason to.
func (l *look) electionWithPods(id electionID, needed bool) (*snapshot.Election, error) {
	e, err := l.election(id)
	if err == nil && (needed || len(e.Buckets) > 0) {
		e.Pods, err = l.electionPods(id)
	}
	return e, err
}

// mayBeRefused reports whether the workload has pods, and none of them holds a Lease that is in force.
func mayBeRefused(w *workload.Workload, e *snapshot.Election) bool {
	hosts := map[string]bool{}
	for _, pod := range w.Own(e.Pods) {
		hosts[workload.Host(pod.Pod)] = true
	}
	return len(hosts) > 0 && !slices.ContainsFunc(e.Buckets, func(l snapshot.BucketLease) bool {
		return l.Holder != "" && hosts[workload.HolderHost(l.Holder)] && e.Now.Before(l.Renewed.Add(l.Duration))
	})
}
