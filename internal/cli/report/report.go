// Package report has the findings of the status command, in the form that it prints as JSON.
package report

import (
	"cmp"
	"time"
)

// Report is the status of some controllers. Its JSON form is a compatibility promise: fields may be added, and
// texts may change. With --watch, JSON is a stream of these objects, and YAML a stream of documents.
type Report struct {
	Verdict Verdict `json:"verdict"`
	// Settled means that every fleet is.
	Settled bool `json:"settled"`
	// Time is that of the look, by the API server's clock.
	Time   time.Time `json:"time,omitzero"`
	Fleets []*Fleet  `json:"fleets"`
	// Notes are about workloads that are no fleet.
	Notes []string `json:"notes,omitempty"`
}

// Verdict sums up a fleet or a report.
type Verdict string

// The verdicts. A report has Faulty if any fleet does, or else Unknown if any does.
const (
	Covered Verdict = "covered"
	Faulty  Verdict = "problem"
	Unknown Verdict = "unknown"
)

// Fleet is one controller: a container of a StatefulSet or a Deployment, across its pods.
type Fleet struct {
	Namespace   string `json:"namespace"`
	StatefulSet string `json:"statefulSet"`
	// Deployment is set, and StatefulSet empty, where the controller runs as one.
	Deployment string `json:"deployment,omitempty"`
	// Workloads has every one, as KIND/NAME, where Argo CD has one for each shard.
	Workloads []string `json:"workloads,omitempty"`
	Container string   `json:"container,omitempty"`
	// Component is known only for a patched fleet, or from the names of Leases.
	Component string  `json:"component,omitempty"`
	Mode      Mode    `json:"mode,omitempty"`
	Verdict   Verdict `json:"verdict"`
	// Settled means that the verdict is Covered, and that Moves and Unsettled are empty.
	Settled bool `json:"settled"`
	// Error is why the verdict is Unknown.
	Error    string `json:"error,omitempty"`
	Replicas int    `json:"replicas"`
	// Count is the replica count that the pods act on. Stock Knative pods have none.
	Count *Count `json:"count,omitempty"`
	// Buckets are shards in mode ArgoCD.
	Buckets []Bucket `json:"buckets"`
	// Reconcilers take the place of Buckets and Key in a Deployment in Lease mode.
	Reconcilers []Reconciler `json:"reconcilers,omitempty"`
	Pods        []Pod        `json:"pods"`
	Key         *Key         `json:"key,omitempty"`
	// Ownership says how the owners of Argo CD's clusters are known, and Cluster is the one asked about.
	Ownership Source    `json:"ownership,omitempty"`
	Cluster   *Cluster  `json:"cluster,omitempty"`
	Problems  []Problem `json:"problems"`
	// Moves are the handoffs that are due, and Unsettled has whatever else has yet to come to rest.
	Moves     []Move   `json:"moves,omitempty"`
	Unsettled []string `json:"unsettled,omitempty"`
	Notes     []string `json:"notes,omitempty"`
}

// Move is a bucket or a cluster that its owner should hand over.
type Move struct {
	// What is a bucket as "bucket N", a Lease with its reconciler's short name, or a cluster's server.
	What string `json:"what"`
	From string `json:"from"`
	// To is empty if the next owner is not known yet.
	To string `json:"to,omitempty"`
	// WaitsFor is the task that holds the move up, in its owner's words.
	WaitsFor string `json:"waitsFor,omitempty"`
}

// Outage says when keys lost their owner, and when a pod should take them if nobody acts. Each time is zero if it is not known.
type Outage struct {
	Since      time.Time `json:"unownedSince,omitzero"`
	TakeoverAt time.Time `json:"takeoverAt,omitzero"`
}

// Join returns an outage that spans both.
func (o Outage) Join(other Outage) Outage {
	if o.Since.IsZero() || !other.Since.IsZero() && other.Since.Before(o.Since) {
		o.Since = other.Since
	}
	if other.TakeoverAt.After(o.TakeoverAt) {
		o.TakeoverAt = other.TakeoverAt
	}
	return o
}

// Mode is how a fleet divides its work.
type Mode string

// The modes.
const (
	Stock   Mode = "stock"
	Mixed   Mode = "mixed"
	Patched Mode = "patched"
	// Lease is Knative's leader election, where ordinal mode was meant.
	Lease  Mode = "lease"
	ArgoCD Mode = "argocd"
)

// Count is a replica count and where the pods got it.
type Count struct {
	Value int `json:"value"`
	// Source is statefulset, declared, inferred or failover; or pending, before the pods' first answer from their StatefulSet.
	// For Argo CD it is the variable's name, statefulset where patched pods overrule that, or deployment under dynamic distribution.
	Source string `json:"source"`
}

// Reconciler is one reconciler's buckets in Lease mode. It comes once for each bucket count in use.
type Reconciler struct {
	// Name is what its Leases' names begin with.
	Name string `json:"name"`
	// ShortName stands for it in tables and messages.
	ShortName string   `json:"shortName"`
	Buckets   []Bucket `json:"buckets"`
	Key       *Key     `json:"key,omitempty"`
}

// Bucket is one bucket and who has it.
type Bucket struct {
	Index int    `json:"index"`
	Name  string `json:"name,omitempty"`
	State State  `json:"state"`
	// Owners has one pod unless the state is Unowned, Empty or Contested, or is Held by a pod that cannot be told.
	// A shard on Loan has every pod that holds one of its clusters.
	Owners []string `json:"owners"`
	Outage
	// Holder is the identity in the bucket's own Lease, whether or not it still counts.
	Holder string `json:"holder,omitempty"`
	// Clusters and Apps are how many a shard has, if they could be counted. Skipped clusters and their apps are left out,
	// and a split cluster counts for each shard that has a part of it.
	Clusters *int `json:"clusters,omitempty"`
	Apps     *int `json:"apps,omitempty"`
}

// State is how a bucket is held.
type State string

// The states of a bucket.
const (
	// Home is a bucket that the pod with the same number reconciles.
	Home State = "home"
	// Loan is one that another pod reconciles, or a shard whose clusters other pods hold.
	Loan State = "loan"
	// Draining is one whose owner starts no new reconcile, and hands it over when the running ones return.
	Draining State = "draining"
	// Unowned is one that no pod is known to reconcile.
	Unowned State = "unowned"
	// Contested is one that several pods reconcile.
	Contested State = "contested"
	// Held is an owned bucket in Lease mode, where none is a pod's own.
	Held State = "held"
	// Empty is a shard that has no pod, and no cluster that would need one.
	Empty State = "empty"
)

// Word is the state for a reader who does not know the protocol's terms.
func (s State) Word() string {
	return cmp.Or(map[State]string{Home: "own", Loan: "extra"}[s], string(s))
}

// Pod is a pod that exists or should.
type Pod struct {
	Name string `json:"name"`
	// Ordinal is -1 in a Deployment.
	Ordinal int `json:"ordinal"`
	// Status is Running, NotReady, Terminating, Lost, Missing, or why the container does not run.
	Status string `json:"status"`
	// Role is empty if unknown.
	Role    Role  `json:"role,omitempty"`
	Buckets []int `json:"buckets"`
	// Load is how many Leases it holds in Lease mode, or clusters behind Argo CD's fence, if that can be told.
	Load *int `json:"load,omitempty"`
	// Apps is how many apps it holds behind that fence, if they could be counted.
	Apps *int `json:"apps,omitempty"`
	// Revision is Kubernetes' hash of the pod's template.
	Revision string `json:"revision,omitempty"`
	// Version is a member's release of everyshard, or [EarlyVersion].
	Version string `json:"version,omitempty"`
	// BucketCount is the number of buckets or shards that the pod goes by, if that can be told.
	BucketCount int `json:"bucketCount,omitempty"`
}

// EarlyVersion stands for the releases whose pods do not say which they are.
const EarlyVersion = "<=0.2.0"

// Role is the part that a pod plays in its fleet.
type Role string

// The roles. The first four are those of a patched pod that is listed in a Lease.
const (
	// RoleMember runs.
	RoleMember Role = "member"
	// RoleLeaving is shutting down.
	RoleLeaving Role = "leaving"
	// RoleLeft has gone, with everything released.
	RoleLeft Role = "left"
	// RoleSilent no longer writes the Lease.
	RoleSilent Role = "silent"
	// RoleStarting is not listed yet. It has not been Ready since it started; or it may be patched, and
	// started less than 30 seconds ago, or five minutes ago with a member's image.
	RoleStarting Role = "starting"
	// RoleStandby is an operator's patched pod that takes no share, because of the leader's settings or its own controllers.
	RoleStandby Role = "standby"
	// RoleUnelected runs with --disable-ha, so it reconciles every key.
	RoleUnelected Role = "unelected"
	// RoleStock is not listed. A patched pod that cannot write the Lease, or has EVERYSHARD_DISABLE, looks and acts the same.
	RoleStock Role = "stock"
	// RoleLeaseMode is not listed, and no bucket has its number. If it is unpatched,
	// it falls back to Knative's leader election and repeats the others' work.
	RoleLeaseMode Role = "lease-mode"
)

// Key is the bucket that has a key.
type Key struct {
	Key    string   `json:"key"`
	Bucket int      `json:"bucket"`
	State  State    `json:"state"`
	Owners []string `json:"owners"`
}

// Cluster is one of Argo CD's, and who has it.
type Cluster struct {
	// App is the one that was asked about, if any. Server is empty if its destination is no known cluster.
	App    string   `json:"app,omitempty"`
	Server string   `json:"server"`
	Shard  int      `json:"shard"`
	Owners []string `json:"owners"`
	Source Source   `json:"source"`
	// Skipped means that the cluster or the app has the annotation skip-reconcile.
	Skipped bool `json:"skipped,omitempty"`
	// Split means that the cluster's apps are divided among the replicas. Part is then the app's, and Shard and Owners are that part's.
	Split bool `json:"split,omitempty"`
	Part  *int `json:"part,omitempty"`
	// MovingTo is the pod that has asked the owner for the cluster.
	MovingTo string `json:"movingTo,omitempty"`
}

// Source is how an owner is known.
type Source string

// The sources.
const (
	FromLeases Source = "leases"
	// Computed is from the Secrets and each pod's settings, as a patched controller would.
	Computed Source = "computed"
)

// Problem is something wrong, and what to do about it.
type Problem struct {
	// Code is stable; the texts are not.
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Fix     string `json:"fix"`
	Outage
}

// New gives each fleet its verdict, and sums the verdicts up.
func New(fleets []*Fleet) *Report {
	report := &Report{Verdict: Covered, Settled: true, Fleets: fleets}
	for _, f := range fleets {
		switch {
		case len(f.Problems) > 0:
			f.Verdict, report.Verdict = Faulty, Faulty
		case f.Error != "":
			f.Verdict = Unknown
			if report.Verdict == Covered {
				report.Verdict = Unknown
			}
		default:
			f.Verdict = Covered
		}
		f.Settled = f.Verdict == Covered && len(f.Moves)+len(f.Unsettled) == 0
		report.Settled = report.Settled && f.Settled
	}
	return report
}
