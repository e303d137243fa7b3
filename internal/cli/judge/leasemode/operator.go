package leasemode

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/everyshard/everyshard/internal/cli/judge/draft"
	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/cli/words"
	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/cohort"
	"github.com/everyshard/everyshard/internal/injected/ctrlruntime/buckets"
	"github.com/everyshard/everyshard/internal/injected/ctrlruntime/env"
)

// leaderName stands in a report for all that an operator leaves to its leader.
const leaderName = "(leader)"

// set returns what the names of an operator's buckets show. Its Leader is empty for any other family.
func (f *leaseFamily) set() buckets.Set {
	set, _ := buckets.ParseSet(f.groups[0].GroupID)
	return set
}

func (f *leaseFamily) isOperators() bool { return f.set().Leader != "" }

// JudgeOperator returns the report of a Deployment whose template names controllers to shard, or whose pods have held
// an operator's buckets, and looks up the key, if there is one. It returns nil for any other workload.
func (es Elections) JudgeOperator(d *workload.Workload, read *snapshot.Elector, key *types.NamespacedName) *draft.Fleet {
	e := es.get(read.Election)
	families := slices.DeleteFunc(e.familiesOf(d.Name), func(f *leaseFamily) bool { return !f.isOperators() })
	if d.Kind != workload.Deployment || read.Operator == nil && len(families) == 0 {
		return nil
	}
	// What the Knative controller of the same pods may do says nothing of the operator.
	a := e.newFleet(d, &snapshot.Elector{Operator: read.Operator}, nil)
	f := a.fleet
	if read.Operator != nil && read.Operator.Malformed != nil {
		f.Problem(report.BadVariable, strings.ReplaceAll(read.Operator.Malformed.Error(), "\n", "; "), "correct it. Until then the leader does all the work")
	}
	if f.Component = a.findLeaderLease(families); f.Component == "" {
		if a.listPods(nil); !a.checkLeaseless() {
			f.Error = fmt.Sprintf("no Lease of namespace %s names one of the pods. Leader election may be off, or use another namespace (%s)", a.Namespace, f.Logs(a.running[0].Name))
		}
		return f
	}

	families = slices.DeleteFunc(slices.Clone(e.families), func(family *leaseFamily) bool { return family.set().Leader != f.Component })
	leader, digest := a.leaderGroup(f.Component)
	a.sortOperatorGroups(families, digest)
	a.listPods(families)
	a.inUse, a.shortNames[leader.Family] = append(a.inUse, leader), leaderName
	for _, group := range a.inUse {
		f.Reconcilers = append(f.Reconcilers, a.reconciler(group, key))
	}
	a.checkLeases(nil)
	a.listMoves()
	a.checkShared(leader.leases[0], digest)
	a.noteHolders()
	a.noteLeftOver(f, a.leftOver, "from earlier settings")
	return f
}

// findLeaderLease goes by the buckets' names, or else by a Lease that names one of the workload's pods.
func (a *leaseFleet) findLeaderLease(families []*leaseFamily) string {
	if len(families) > 0 {
		return slices.MaxFunc(families, func(x, y *leaseFamily) int {
			return x.groups[0].lastWritten().Renewed.Compare(y.groups[0].lastWritten().Renewed)
		}).set().Leader
	}
	var found string
	for _, name := range slices.Sorted(maps.Keys(a.Claims)) {
		claim := a.Claims[name]
		isBucket := slices.ContainsFunc(a.Buckets, func(l snapshot.BucketLease) bool { return l.Name == name })
		if !isBucket && slices.Contains(a.deploymentsOf(workload.HolderHost(claim.Holder)), a.fleet.Deployment) && (found == "" || claim.Renewed.After(a.Claims[found].Renewed)) {
			found = name
		}
	}
	return found
}

// leaderGroup returns the leader's Lease as a group of one, and the digest of the settings that the leader shares under, if any.
func (a *leaseFleet) leaderGroup(name string) (_ *leaseGroup, digest string) {
	g, claim := &leaseGroup{GroupID: claims.GroupID{Family: name + ".", Size: 1}, leader: name}, a.Claims[name]
	holder := cohort.ParseHolder(claim.Holder)
	claim.Holder = holder.Identity
	g.leases = []*bucketLease{a.withHolder(snapshot.BucketLease{Name: name, Group: g.GroupID, Claim: claim})}
	return g, holder.Digest
}

// sortOperatorGroups decides which buckets should be held: those of the leader's mark, and those that a running pod says it serves.
func (a *leaseFleet) sortOperatorGroups(families []*leaseFamily, digest string) {
	served := map[claims.GroupID]bool{}
	for _, pod := range a.running {
		for _, s := range pod.slots {
			for _, id := range s.Groups {
				if set, _ := buckets.ParseSet(id); set.Leader == a.fleet.Component {
					served[id] = true
				}
			}
		}
	}
	for _, family := range families {
		if g := family.groups[0]; served[g.GroupID] || g.isHeld() || family.set().Digest == digest {
			a.inUse = append(a.inUse, g)
			delete(served, g.GroupID)
		} else {
			a.leftOver = append(a.leftOver, g)
		}
	}
	// These have no Lease yet, as under a quota.
	for _, id := range slices.SortedFunc(maps.Keys(served), func(x, y claims.GroupID) int { return strings.Compare(x.Family, y.Family) }) {
		if 0 < id.Size && id.Size <= buckets.Max {
			a.inUse = append(a.inUse, &leaseGroup{GroupID: id})
		}
	}
	for _, g := range a.inUse {
		a.shortNames[g.Family] = "(sharded)"
		if o := a.elector.Operator; o != nil && len(o.Controllers) > 0 && !a.fleet.Workload.RollingOut {
			a.shortNames[g.Family] = strings.Join(o.Controllers, ",")
		}
	}
}

// checkShared reports the pods that take no share, though the template asks for sharding and there is a leader.
func (a *leaseFleet) checkShared(leader *bucketLease, digest string) {
	f := a.fleet
	var idle []*candidate
	for i, pod := range a.own {
		serves := slices.ContainsFunc(pod.slots, func(s snapshot.Slot) bool { return len(s.Groups) > 0 })
		if pod.role == report.RoleMember && !serves {
			f.Pods[i].Role = report.RoleStandby
		}
		if pod.running && pod.DeletionTimestamp == nil && pod.role != report.RoleSilent && (!serves || digest == "") {
			idle = append(idle, pod)
		}
	}
	if o := a.elector.Operator; o == nil || len(o.Controllers) == 0 || len(idle) == 0 || !leader.isHeld() {
		return
	}
	what := "the leader does all the work"
	if digest != "" {
		what = "no share of the work goes to " + words.ListedSome("pod", words.Each(idle, (*candidate).GetName))
	}
	if f.Workload.RollingOut || slices.ContainsFunc(idle, func(pod *candidate) bool { return !f.IsOverdue(pod.started) }) {
		f.Unsettled = append(f.Unsettled, what)
		return
	}
	fix := fmt.Sprintf("read the log's lines that begin with everyshard (%s). If there are none, %s", f.Logs(idle[0].Name), draft.RunPatched)
	f.Problem(report.NotSharded, fmt.Sprintf("%s is set, but %s", env.ControllersVariable, what), fix)
}
