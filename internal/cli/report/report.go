// Package report has the findings of the status command, in the form that it prints as JSON.
package report

import "cmp"

// Report is the status of some controllers. Its JSON form is a compatibility promise.
type Report struct {
	Verdict Verdict  `json:"verdict"`
	Fleets  []*Fleet `json:"fleets"`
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
	Notes     []string  `json:"notes,omitempty"`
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
	Value  int    `json:"value"`
	Source string `json:"source"`
}

// Reconciler is one reconciler's buckets in Lease mode. It comes once for each bucket count in use.
type Reconciler struct {
	// Name is what its Leases' names begin with.
	Name    string   `json:"name"`
	Buckets []Bucket `json:"buckets"`
	Key     *Key     `json:"key,omitempty"`
}

// Bucket is one bucket and who has it.
type Bucket struct {
	Index int    `json:"index"`
	Name  string `json:"name,omitempty"`
	State State  `json:"state"`
	// Owners has one pod unless the state is Unowned or Contested, or is Held by a pod that cannot be told.
	Owners []string `json:"owners"`
	// Holder is the identity in the bucket's own Lease, whether or not it still counts.
	Holder string `json:"holder,omitempty"`
	// Clusters and Apps are how many a shard has, if they could be counted.
	Clusters *int `json:"clusters,omitempty"`
	Apps     *int `json:"apps,omitempty"`
}

// State is how a bucket is held.
type State string

// The states of a bucket.
const (
	Home      State = "home"
	Loan      State = "loan"
	Draining  State = "draining"
	Unowned   State = "unowned"
	Contested State = "contested"
	// Held is an owned bucket in Lease mode, where none is a pod's own.
	Held State = "held"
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
	// Status is Running, Terminating, Missing, or why the container does not run.
	Status string `json:"status"`
	// Role is empty if unknown.
	Role    Role  `json:"role,omitempty"`
	Buckets []int `json:"buckets"`
	// Load is how many Leases it holds in Lease mode, or clusters behind Argo CD's fence, if that can be told.
	Load *int `json:"load,omitempty"`
}

// Role is the part that a pod plays in its fleet.
type Role string

// The roles. The first four are those of a patched pod.
const (
	RoleMember    Role = "member"
	RoleLeaving   Role = "leaving"
	RoleLeft      Role = "left"
	RoleSilent    Role = "silent"
	RoleStock     Role = "stock"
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
	// Skipped: it has the annotation skip-reconcile.
	Skipped bool `json:"skipped,omitempty"`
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
	Code    string `json:"code"`
	Message string `json:"message"`
	Fix     string `json:"fix"`
}

// New gives each fleet its verdict, and sums the verdicts up.
func New(fleets []*Fleet) *Report {
	report := &Report{Verdict: Covered, Fleets: fleets}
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
	}
	return report
}
