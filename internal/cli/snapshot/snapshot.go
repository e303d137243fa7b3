// Package snapshot has what one look at a cluster showed of its sharded controllers, as plain data.
// Package read fills a snapshot in, and the judges draw conclusions from it.
package snapshot

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/everyshard/everyshard/internal/cli/workload"
)

// Query is what the operator asked.
type Query struct {
	// Namespace is empty for all namespaces.
	Namespace string
	// Name is empty for every workload that looks sharded. Kind is that of the named workload.
	Name string
	Kind workload.Kind
	// Key, if set, is looked up in each fleet.
	Key *types.NamespacedName
	// ClusterDomain is that of unpatched pods, which read it from a file of theirs. The default is cluster.local.
	ClusterDomain string
	// ArgoCDPatched is the operator's word that Argo CD's controller is patched.
	ArgoCDPatched bool
	// ArgoCDCluster or else ArgoCDApp, if set, is looked up in each Argo CD.
	ArgoCDCluster, ArgoCDApp string
}

// Snapshot is all that was read to answer a query.
type Snapshot struct {
	Query
	// Now is the time by the server's clock at which the reading began.
	Now       time.Time
	Workloads []Workload
	// DeploymentsErr is the refusal to list Deployments, without which a StatefulSet can still be judged.
	DeploymentsErr error
}

// Workload is what was read of one StatefulSet or Deployment.
type Workload struct {
	*workload.Workload
	// Err is why the rest could not be read.
	Err error
	// Controllers are Knative's, in a StatefulSet.
	Controllers []*Controller
	ArgoCD      []*ArgoCD
	// Elector is set for a workload that may be a Knative controller in Lease mode.
	Elector *Elector
}
