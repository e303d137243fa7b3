// Package read takes a snapshot of a cluster. It asks only for what the workloads that it finds make necessary.
//
// Lists come in pages of 500, and their number does not grow with the Leases or the pods. Under --watch, Applications
// are listed once a minute. If no pod has written a StatefulSet's Lease for a renew deadline, it is watched for two retry periods.
package read

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/cli/kube"
	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/cli/workload"
)

// Reader takes snapshots for one query. It is not safe for concurrent use.
type Reader struct {
	conn   *kube.Connection
	client kubernetes.Interface
	query  snapshot.Query
	// apps has the last list of each Argo CD's Applications, by the namespaces that it looks at.
	apps map[string]appList
	// stalled has the version of each Lease that was watched and did not change.
	stalled map[types.UID]string
}

// NewReader returns a Reader that has read nothing yet.
func NewReader(conn *kube.Connection, query snapshot.Query) *Reader {
	return &Reader{conn: conn, client: conn.Client, query: query, apps: map[string]appList{}, stalled: map[types.UID]string{}}
}

// look has what the workloads of one snapshot share.
type look struct {
	*Reader
	found
	sources workload.Sources
	pods    func(*workload.Workload) ([]workload.Pod, error)
	// electionPods are listed for each election after its Leases.
	electionPods func(electionID) ([]*corev1.Pod, error)
	configMap    func(types.NamespacedName) (*corev1.ConfigMap, error)
	leases       func(namespace string) (*snapshot.Leases, error)
	election     func(electionID) (*snapshot.Election, error)
	// perShard has the namespaces whose Argo CD, with a workload for each shard, has been read.
	perShard map[string]bool
}

// Snapshot looks at the cluster. A workload that cannot be read is no error, unless it is the first one of a given name.
func (r *Reader) Snapshot(ctx context.Context) (*snapshot.Snapshot, error) {
	found, err := r.find(ctx)
	if err != nil {
		return nil, r.conn.Explain(err)
	}
	l := &look{Reader: r, found: found, sources: Sources(ctx, r.client), leases: r.leaseReader(ctx), perShard: map[string]bool{}}
	l.pods = once(func(w *workload.Workload) ([]workload.Pod, error) { return Pods(ctx, r.client, w) })
	l.electionPods = once(func(id electionID) ([]*corev1.Pod, error) { return listPods(ctx, r.client, id.podNamespace, "") })
	l.election = once(l.readElection)
	l.configMap = once(func(id types.NamespacedName) (*corev1.ConfigMap, error) {
		return getConfigMap(ctx, r.client, id.Namespace, id.Name)
	})

	s := &snapshot.Snapshot{Query: r.query, Now: r.conn.ServerTime(), DeploymentsErr: found.deploymentsErr}
	for _, w := range found.wanted {
		read, err := l.readWorkload(ctx, w)
		if err = r.conn.Explain(err); err != nil && (ctx.Err() != nil || r.query.Name != "" && len(s.Workloads) == 0) {
			return nil, err
		}
		read.Workload, read.Err = w, err
		s.Workloads = append(s.Workloads, read)
	}
	return s, nil
}

func (l *look) readWorkload(ctx context.Context, w *workload.Workload) (read snapshot.Workload, err error) {
	containers := w.ArgoContainers()
	switch {
	case len(containers) == 0 && (w.Kind == workload.Deployment || isUnelectedSet(w)):
		read.Elector, err = l.readElector(ctx, w)
		return read, err
	case w.Kind == workload.StatefulSet:
		if read.Controllers, err = l.readControllers(ctx, w); err != nil {
			return read, err
		} else if len(read.Controllers)+len(containers) == 0 {
			return read, fmt.Errorf("no container of StatefulSet %s/%s sets %s or runs Argo CD's controller, so it is not sharded by ordinal",
				w.Namespace, w.Name, compat.EnvControllerOrdinal)
		}
	default:
		containers = containers[:1]
	}
	for _, container := range containers {
		if a, err := l.readArgoCD(ctx, w, container); err != nil {
			return read, err
		} else if a != nil {
			read.ArgoCD = append(read.ArgoCD, a)
		}
	}
	return read, nil
}

// Pods returns the pods that match the whole selector of a workload and are controlled
// by it, in order of ordinal. Selectors may overlap, so neither test is enough alone.
func Pods(ctx context.Context, client kubernetes.Interface, w *workload.Workload) ([]workload.Pod, error) {
	selector, err := metav1.LabelSelectorAsSelector(w.Selector)
	if err != nil {
		return nil, fmt.Errorf("reading the selector of %s: %w", w.Name, err)
	}
	pods, err := listPods(ctx, client, w.Namespace, selector.String())
	return w.Own(pods), err
}
