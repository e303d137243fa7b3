// Package argocd judges Argo CD's application controller by what is safe with and without the patch,
// unless the fence's Leases show more. A fleet is a StatefulSet, a Deployment under dynamic distribution, or all of
// a namespace's workloads that each set ARGOCD_CONTROLLER_SHARD. Each pod is judged by its own settings. Where all
// are members of the fence, settings that differ or a pod that is down are a problem only while a cluster has no holder.
package argocd

import (
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/cli/clustersecret"
	"github.com/everyshard/everyshard/internal/cli/judge/draft"
	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/sharding"
)

// argo works out the report of one application controller, however it is installed.
type argo struct {
	*draft.Fleet
	read *snapshot.ArgoCD
	// vouched is the operator's word that the image is patched.
	vouched bool
	// pods has one for each of the report's.
	pods []pod
	// doubts are problems that the fence's Leases may show to do no harm.
	doubts []doubt
}

// doubt is a problem, and the note that replaces it if every cluster is seen to have one owner.
type doubt struct {
	report.Problem
	note string
	// isAbsence means that the problem is that of pods which do no work.
	isAbsence bool
}

func (a *argo) doubt(code report.Code, message, fix, note string) {
	a.doubts = append(a.doubts, doubt{Problem: report.Problem{Code: code, Message: message, Fix: fix}, note: note})
}

// Judge returns the controller's report. It fails only for a number of shards that cannot be assigned.
func Judge(read *snapshot.ArgoCD, query snapshot.Query, now time.Time) (*draft.Fleet, error) {
	a := &argo{Fleet: draft.New(read.Workload, read.Template.Container.Name, now), read: read, vouched: query.ArgoCDPatched}
	a.Mode = report.ArgoCD
	if bad := read.Template.BadAlgorithm; bad != nil {
		a.Problem(report.BadVariable, "the sharding algorithm is not valid", bad.Error())
	}
	if bad := read.Template.BadOptions; bad != nil {
		a.Notef("%s", strings.ReplaceAll(bad.Error(), "\n", "; "))
	}
	if read.LeasesErr != nil {
		a.Notef("the pods are judged by their settings alone, since the Leases of a patched controller cannot be read: %v", read.LeasesErr)
	}
	a.addPods()
	a.checkLayout()
	if a.Count == nil {
		return a.Fleet, nil
	}
	err := a.checkClusters(query)
	for _, d := range slices.Backward(a.doubts) {
		a.Problems = slices.Insert(a.Problems, 0, d.Problem)
	}
	return a.Fleet, err
}

// checkLayout gives the fleet its count and its shards, or says why it has none.
func (a *argo) checkLayout() {
	if a.read.PartsErr != nil {
		a.Error = fmt.Sprintf("%s gives this workload shard %d of %d, and the others cannot be looked for: %v",
			compat.ArgoShardVariable, a.read.Template.Shard, a.read.Template.Replicas, a.read.PartsErr)
		return
	}
	switch a.read.Layout {
	case snapshot.ByOrdinal:
		a.checkStatefulSet()
	case snapshot.PerShard:
		a.checkPerShard()
	case snapshot.Dynamic:
		a.checkDynamic()
	case snapshot.Unsharded:
		a.checkUnsharded()
	case snapshot.DynamicStatefulSet:
		a.Error = "dynamic cluster distribution is on, by " + snapshot.DynamicVariable + " or its flag, so shards follow a Deployment and not this StatefulSet"
	case snapshot.Stopped:
		a.Problem(report.NoReplicas, "no cluster has an owner: the Deployment has 0 replicas", a.ScaleUp(1))
	case snapshot.NoOrdinals:
		a.reportNoOrdinals()
	}
}

// checkClusters reports duplicate servers and bad pins, and finds each cluster's owner.
func (a *argo) checkClusters(query snapshot.Query) error {
	a.Ownership = report.Computed
	if query.Key != nil {
		a.Notef("--key does not apply to Argo CD, which shards by cluster: use --argocd-app or --argocd-cluster")
	}
	if a.read.SecretsErr != nil {
		a.Error = "duplicate servers and pins were not checked: " + a.read.SecretsErr.Error()
		return nil //nolint:nilerr // What is known already is worth reporting.
	}
	c := &clusterSecrets{
		fleet: a.Fleet, namespace: a.read.Namespace, algorithm: sharding.Algorithm(a.inUse().Algorithm), patched: a.isVouchedFor(a.read.Template) || a.allFenced(),
		names: map[string][]string{}, unpinned: map[string]bool{},
	}
	for _, secret := range a.read.Secrets {
		c.add(secret)
	}
	if err := c.checkDuplicates(); err != nil {
		return err
	}
	if !c.algorithm.UsesIDs() && !c.patched {
		a.Notef("only a patched controller knows the algorithm %s, and an unpatched one uses %s in its place. Status cannot tell which this is: if it is patched, add --argocd-patched",
			c.algorithm, sharding.Legacy)
	}
	if declared := a.read.Template.DeclaredAlgorithm; !c.patched && c.algorithm.UsesIDs() && c.algorithm != sharding.Legacy && declared != string(c.algorithm) && a.read.Template.Algorithm == string(c.algorithm) {
		a.Notef("an unpatched controller does not take %q for %s, and uses %s. The clusters are shown as a patched one places them", declared, c.algorithm, sharding.Legacy)
	}
	if a.read.SettingsErr != nil {
		a.Notef("each shard's clusters were not counted: %v", a.read.SettingsErr)
		if query.ArgoCDCluster+query.ArgoCDApp != "" {
			a.Error = "without ConfigMap " + clustersecret.SettingsName + " the clusters are not all known, so none can be looked up"
		}
		return nil
	}
	if apierrors.IsForbidden(a.read.AppsErr) {
		a.Notef("each shard's apps were not counted: this account may not list Applications")
	}
	clusters, destinations := c.loaded(a.read.Settings["cluster.inClusterEnabled"] != "false")
	o := newOwners(a, clusters, destinations)
	servers, strays := o.count()
	o.settleDoubts(servers)
	o.listMoves(servers)
	o.noteCounts(servers)
	o.noteSplits()
	o.noteProgress(servers)
	if query.ArgoCDCluster != "" {
		o.lookUpCluster(query.ArgoCDCluster)
	} else if query.ArgoCDApp != "" {
		o.lookUpApp(query.ArgoCDApp)
	}
	o.noteApps(strays)
	return nil
}
