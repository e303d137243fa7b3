package observe

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/everyshard/everyshard/internal/injected/knative/bucket"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

// The roles of a pod beside the presences of the record.
const (
	roleMember    = "member"
	roleStock     = "stock"
	roleLeaseMode = "lease-mode"
)

// stockMaxBuckets is Knative's limit, unless a program raises leaderelection.MaxBuckets.
const stockMaxBuckets = 10

// assessment works out a Fleet from what was read. It does no I/O.
type assessment struct {
	*knative
	fleet *Fleet
	// active are the names in use, and configured the count that a starting pod would read.
	active     ordinal.Names
	configured int
	// seen is the record with the members whose pods do not run marked silent.
	// It is nil for a stock fleet.
	seen *ordinal.Record
}

// liveMember returns the instance's entry if its pod runs and the record takes it to be writing.
func (k *knative) liveMember(s knativeInstance) *ordinal.Member {
	if m := k.entry(s); m != nil && m.Live() && s.running && !k.stalled {
		return m
	}
	return nil
}

// memberPods returns the names of the live members.
func (k *knative) memberPods() (pods []string) {
	for _, s := range k.instances {
		if k.liveMember(s) != nil {
			pods = append(pods, s.name)
		}
	}
	return pods
}

func (k *knative) entry(s knativeInstance) *ordinal.Member {
	if k.record == nil || s.leaseMode != nil || s.options.Disable {
		return nil
	}
	return k.record.Member(s.stateful.Ordinal)
}

func (k *knative) assess(key *types.NamespacedName) *Fleet {
	a := &assessment{knative: k, fleet: newFleet(k.set, k.container)}
	f := a.fleet
	a.checkVariables()
	if k.template.leaseMode != nil {
		f.Mode = Lease
		for _, s := range k.instances {
			f.Pods = append(f.Pods, s.row(roleLeaseMode))
		}
		return f
	}

	var err error
	if a.configured, err = k.configuredBuckets(); err != nil {
		f.problem("bad-buckets", err.Error(), fmt.Sprintf("set it to a whole number from 1 to %d, without spaces", stockMaxBuckets))
	}
	a.chooseNames()
	if a.active.Buckets == 0 {
		return f
	}
	for _, name := range a.active.List() {
		f.addBucket(name)
	}
	a.listPods()
	a.checkUnowned()
	a.checkOwned()
	a.checkPods()
	a.noteStock()
	a.noteScaleDown()
	a.noteConfigMap()
	if key != nil {
		a.lookUp(*key)
	}
	return f
}

// chooseNames decides whether the record describes the fleet, or only its past.
func (a *assessment) chooseNames() {
	f := a.fleet
	f.Mode, a.active = Stock, a.names(a.template, a.configured)
	members := map[int]bool{}
	anyRunning := false
	for _, s := range a.instances {
		anyRunning = anyRunning || s.running
		if m := a.liveMember(s); m != nil {
			members[m.Ordinal] = true
		}
	}
	if a.record == nil || anyRunning && len(members) == 0 && !a.stalled {
		return
	}
	seen := *a.record
	seen.Members = slices.Clone(seen.Members)
	for i := range seen.Members {
		if m := &seen.Members[i]; m.Live() && !members[m.Ordinal] {
			m.State = ordinal.Silent
		}
	}
	a.seen, a.active = &seen, seen.Names
	f.Mode, f.Component = Patched, a.lease.Annotations[ordinal.ComponentAnnotation]
	if len(members) > 0 {
		plan := seen.Plan()
		f.Count = &Count{Value: plan.Range.Len(), Source: string(plan.Source)}
		if plan.Source == ordinal.Failover {
			f.Count.Value = len(members)
		}
	}
}

// listPods lists the pods, and gives each the buckets that it reconciles.
func (a *assessment) listPods() {
	f := a.fleet
	for p, s := range a.instances {
		f.Pods = append(f.Pods, s.row(a.role(s)))
		if k := a.recordOf(s); k != nil {
			m := k.liveMember(s)
			for b, holder := range k.record.Holders {
				switch {
				case holder != m.Ordinal || k.record.Names != a.active:
				case m.State == ordinal.Leaving || slices.Contains(m.Draining, b):
					f.own(b, p, Draining)
				case b == m.Ordinal:
					f.own(b, p, Home)
				default:
					f.own(b, p, Loan)
				}
			}
			continue
		}
		role := f.Pods[p].Role
		if a.seen != nil && (role == roleStock || role == roleLeaseMode) {
			f.Mode = Mixed
		}
		if role == roleStock && s.running && s.stateful.Ordinal < len(f.Buckets) {
			f.own(s.stateful.Ordinal, p, Home)
		}
	}
}

func (a *assessment) role(s knativeInstance) string {
	if k := a.recordOf(s); k != nil {
		if state := k.liveMember(s).State; state != ordinal.Running {
			return string(state)
		}
		return roleMember
	}
	if a.seen != nil {
		m := a.entry(s)
		switch {
		case m != nil && m.State != ordinal.Left:
			return string(ordinal.Silent)
		case m != nil && s.status != "Running":
			return string(ordinal.Left)
		case !s.running:
			return ""
		}
	}
	if s.leaseMode != nil || s.stateful.Ordinal >= a.configured && a.configured > 0 {
		return roleLeaseMode
	}
	return roleStock
}

func (a *assessment) lookUp(key types.NamespacedName) {
	f := a.fleet
	set, err := bucket.NewSet(a.active.List())
	if err != nil {
		f.Error = err.Error()
		return
	}
	b := f.Buckets[set.OwnerOf(key)]
	f.Key = &Key{Key: key.String(), Bucket: b.Index, State: b.State, Owners: b.Owners}
	if a.domain == "" && a.record == nil {
		f.notef("the key's bucket depends on the cluster's domain, taken to be %s; set another with --cluster-domain", defaultDomain)
	}
}
