package argocd

import (
	"github.com/everyshard/everyshard/internal/injected/argocd/fencename"
	"github.com/everyshard/everyshard/internal/injected/fence"
	"github.com/everyshard/everyshard/sharding"
)

// Target is an app and its cluster, which is nil if the destination does not resolve.
type Target struct {
	App     sharding.App
	Cluster *sharding.Cluster
}

func leaseOf(cluster *sharding.Cluster) string {
	if cluster == nil {
		return fencename.Strays
	}
	return fencename.Of(cluster.Server)
}

// leases returns the two Leases under which an app may be worked on: its cluster's, and that of its part.
func (t Target) leases() (whole, part string) {
	whole = leaseOf(t.Cluster)
	return whole, fence.PartName(whole, t.App.Part())
}

// leaseFor returns the Lease under which this replica would start work on an app now.
func (o *Owner) leaseFor(t Target) string {
	whole := leaseOf(t.Cluster)
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.promoted[whole] != nil || !o.inPart[whole] {
		return whole
	}
	return fence.PartName(whole, t.App.Part())
}

// manages reports whether a Lease is promoted, or still draining.
func (o *Owner) manages(lease string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.promoted[lease] != nil || o.held[lease]
}

// managesAnyOf is manages for a cluster's Lease, or any of its parts.
func (o *Owner) managesAnyOf(whole string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.promoted[whole] != nil || o.held[whole] || o.inPart[whole]
}

func (o *Owner) managesApp(t Target) bool {
	whole, part := t.leases()
	return o.manages(whole) || o.manages(part)
}

// IsManagedApp reports whether an app of a managed cluster is this replica's, as it is unless the cluster
// is split. It calls target only while the replica holds a part of any cluster.
func (r *Replica) IsManagedApp(target func() Target) bool {
	o := r.owner.Load()
	if o == nil {
		return true
	}
	o.mu.Lock()
	holdsParts := len(o.inPart) > 0
	o.mu.Unlock()
	return !holdsParts || o.managesApp(target())
}

// ReportsOn reports whether this replica is to write a cluster's info and to export its metrics.
// Of the replicas that have a split cluster's cache, that is the one with the first part.
func (r *Replica) ReportsOn(cluster *sharding.Cluster) bool {
	o, whole := r.owner.Load(), leaseOf(cluster)
	return r.IsManagedCluster(cluster) && (o == nil || o.manages(whole) || o.manages(fence.PartName(whole, 0)))
}
