package observe

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/sharding"
)

// argo is one Argo CD's application controller, however it is installed.
type argo struct {
	*Fleet
	// pods has one for each of the fleet's, and template is what a new one would be.
	pods     []argoPod
	template argoPod
	// slots has the live members of the fence, and holders the holder of each Lease.
	slots   []slot
	holders map[string]string
	// doubts are problems that the fence's Leases may show to do no harm.
	doubts []doubt
}

// doubt is a problem, and the note that replaces it if every cluster is seen to have one owner.
type doubt struct {
	Problem
	note string
}

// argoPod is a pod with its own settings. A member's shard and count are those in its slot.
type argoPod struct {
	instance
	container string
	compat.ArgoSettings
	// badAlgorithm says why its algorithm is the default.
	badAlgorithm error
	member       *slot
}

// newArgo reads the fence, if the account may.
func newArgo(ctx context.Context, es *elections, f *Fleet, template instance) (*argo, error) {
	f.Mode = ArgoCD
	a := &argo{Fleet: f}
	var err error
	if a.template, err = a.podOf(template, f.Container); err != nil {
		return nil, err
	}
	if a.template.badAlgorithm != nil {
		f.problem("bad-variable", "the sharding algorithm is not valid", a.template.badAlgorithm.Error())
	}

	all, now, err := es.leasesOf(ctx, f.Namespace)
	if apierrors.IsForbidden(err) {
		f.notef("the pods are judged by their settings alone, since the Leases of a patched controller cannot be read: %v", es.conn.Explain(err))
		return a, nil
	}
	a.readFence(all, now)
	return a, err
}

func (a *argo) readFence(all []*coordinationv1.Lease, now time.Time) {
	for _, s := range readSlots(all) {
		if s.Shard != nil && s.Shard.Of > 0 && s.Shard.Of <= sharding.MaxReplicas && s.isLive(now) {
			a.slots = append(a.slots, s)
		}
	}
	slices.SortFunc(a.slots, func(x, y slot) int { return y.renewed.Compare(x.renewed) })
	a.holders = map[string]string{}
	for _, lease := range all {
		a.holders[lease.Name] = ptr.Deref(lease.Spec.HolderIdentity, "")
	}
}

func (a *argo) podOf(s instance, container string) (argoPod, error) {
	p := argoPod{instance: s, container: container}
	p.ArgoSettings, _ = compat.ReadArgoSettings(s.env.Get, s.name)
	p.Algorithm, p.badAlgorithm = compat.ParseArgoAlgorithm(p.setting("sharding-method", compat.ArgoAlgorithmVariable))
	// A slot outlives its process, whose successor may be unpatched.
	if i := slices.IndexFunc(a.slots, func(slot slot) bool {
		host, _, _ := strings.Cut(slot.Identity, "_")
		// On the host's network, a StatefulSet's pod goes by its own name if the API server has told it that.
		return s.running && (host == s.name || workload.ShortHost(host) == workload.Host(s.pod)) && workload.StartedBefore(s.pod, container, slot.renewed)
	}); i >= 0 {
		p.member = &a.slots[i]
		p.Shard, p.Replicas = p.member.Shard.Index, p.member.Shard.Of
	}
	if err := s.env.Err(); err != nil && s.status != missing {
		return p, fmt.Errorf("pod %s: %w", s.name, err)
	}
	return p, s.env.Err()
}

func (a *argo) addPods(instances []instance, container string) error {
	for _, s := range instances {
		p, err := a.podOf(s, container)
		if err != nil {
			return err
		}
		role := ""
		if p.member != nil {
			role = roleMember
		}
		a.pods, a.Pods = append(a.pods, p), append(a.Pods, s.row(role))
	}
	return nil
}

// setting returns the value of a flag, or else of a variable.
func (p argoPod) setting(flag, variable string) string {
	given := regexp.MustCompile(`(?:^|\s)--`+flag+`[=\s]+(\S+)`).FindAllStringSubmatch(strings.Join(p.commandLine(p.container), " "), -1)
	if given != nil {
		return p.env.Expand(given[len(given)-1][1])
	}
	return p.env.Get(variable)
}

func (a *argo) running() []argoPod {
	return slices.DeleteFunc(slices.Clone(a.pods), func(p argoPod) bool { return !p.running })
}

// allFenced reports whether pods run, and all are members.
func (a *argo) allFenced() bool {
	running := a.running()
	return len(running) > 0 && !slices.ContainsFunc(running, func(p argoPod) bool { return p.member == nil })
}

// inUse returns the settings that most of the running pods have, or the template's.
func (a *argo) inUse() compat.ArgoSettings {
	chosen, votes := a.template.ArgoSettings, map[compat.ArgoSettings]int{}
	chosen.Shard = 0
	for _, p := range a.running() {
		p.Shard = 0
		votes[p.ArgoSettings]++
	}
	for _, p := range a.running() {
		if p.Shard = 0; votes[p.ArgoSettings] > votes[chosen] {
			chosen = p.ArgoSettings
		}
	}
	return chosen
}

func (a *argo) doubt(code, message, fix, note string) {
	a.doubts = append(a.doubts, doubt{Problem{code, message, fix}, note})
}

// checkAgreement looks for running pods that have, or may have, different settings.
func (a *argo) checkAgreement(finishRollout string) {
	var algorithms, outdated, earlier []string
	var edit workload.Edit
	for _, p := range a.running() {
		if !slices.Contains(algorithms, p.Algorithm) {
			algorithms = append(algorithms, p.Algorithm)
		}
		if p.Replicas != a.Count.Value {
			outdated = append(outdated, p.name)
		}
		edits := p.env.Edits()
		if i := slices.IndexFunc(edits, func(e workload.Edit) bool { return workload.StartedBefore(p.pod, p.container, e.Time) }); i >= 0 {
			edit, earlier = edits[i], append(earlier, p.name)
		}
	}
	const disagree = ", so the pods disagree on who owns a cluster"
	if len(algorithms) > 1 {
		state := "the pods use the " + listed("algorithm", algorithms)
		a.doubt("algorithms-differ", state+disagree, finishRollout, state)
	}
	if len(outdated) > 0 {
		state := fmt.Sprintf("%s: the replica count differs from the others' %d", listed("pod", outdated), a.Count.Value)
		a.doubt("stale-count", state+disagree, finishRollout, state)
	}
	if len(earlier) > 0 && len(a.pods) > 1 {
		a.notef("%s, which supplies %s, was edited after %s started, and pods read it only when they start. If that value changed, pods may disagree on who owns a cluster until all have restarted (%s)",
			edit.Object, edit.Key, listed("pod", earlier), a.restart())
	}
}

// checkShards gives each running pod its shard, and reports the shards that have several or none.
func (a *argo) checkShards(ifContested, ifUnclaimed string) {
	var down []string
	for i, p := range a.pods {
		if !p.running {
			down = append(down, fmt.Sprintf("%s is %s", p.name, p.status))
		} else if p.Shard >= 0 && p.Shard < len(a.Buckets) {
			a.own(p.Shard, i, Home)
		}
	}
	for _, shard := range a.bucketsIn(Contested) {
		owners := listed("pod", a.Buckets[shard].Owners)
		a.doubt("contested", fmt.Sprintf("shard %d is managed by %s", shard, owners), ifContested, fmt.Sprintf("%s have shard %d", owners, shard))
	}
	unowned := listed("shard", numbers(a.bucketsIn(Unowned)))
	explained := slices.ContainsFunc(a.doubts, func(d doubt) bool { return d.Code == "stale-count" })
	switch {
	case len(a.bucketsIn(Unowned)) == 0:
	case len(down) > 0:
		a.doubt("pod-not-running", "no owner for "+unowned+": "+strings.Join(down, ", "), "get the pods running ("+a.kubectl("describe", a.object())+")", strings.Join(down, ", "))
	case !explained && ifUnclaimed != "":
		a.doubt("unclaimed", "no owner for "+unowned+": no running pod is known to have it", ifUnclaimed, "no pod has "+unowned)
	}
}
