package observe

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

// A rival is a second record of one controller: its pods are split between two
// Leases, as while a rollout changes the component's name or the group. Two
// controllers that share the pods differ from that in having some pod in both.

// placeSpare accounts for a live record that no container was paired with. It
// becomes a container's rival, or else is returned as a controller of its own.
// One that fits no container is passed over, and nil is returned.
func (o *Observer) placeSpare(ctx context.Context, containers []*knative, r storedRecord) (*knative, error) {
	for _, k := range containers {
		rival := k.with(r)
		if !k.mayUse(r, len(containers) == 1) || !k.isApartFrom(rival) {
			continue
		}
		stalled, err := o.isStalled(ctx, rival)
		if err != nil {
			return nil, err
		}
		if !stalled {
			k.rivals = append(k.rivals, rival)
			return nil, nil
		}
	}
	i := slices.IndexFunc(containers, func(k *knative) bool { return k.fits(r) })
	if i < 0 {
		return nil, nil
	}
	another := containers[i].with(r)
	var err error
	another.stalled, err = o.isStalled(ctx, another)
	return another, err
}

// isApartFrom reports whether both records have running pods, and none in common.
func (k *knative) isApartFrom(other *knative) bool {
	ours, theirs := k.memberPods(), other.memberPods()
	return len(ours) > 0 && len(theirs) > 0 && !slices.ContainsFunc(ours, func(pod string) bool { return slices.Contains(theirs, pod) })
}

// recordOf returns the one among k and its rivals in which the instance is a live member, or nil.
func (k *knative) recordOf(s knativeInstance) *knative {
	for _, candidate := range append([]*knative{k}, k.rivals...) {
		if candidate.liveMember(s) != nil {
			return candidate
		}
	}
	return nil
}

// checkRivals reports pods that are split between Leases, and returns the contested buckets that this explains.
func (a *assessment) checkRivals() (explained []int) {
	if len(a.rivals) == 0 {
		return nil
	}
	f := a.fleet
	var leases []string
	holders, sameNames := map[int]int{}, true
	for _, k := range append([]*knative{a.knative}, a.rivals...) {
		leases = append(leases, fmt.Sprintf("%s has %s", k.describeLease(), listed("pod", k.memberPods())))
		sameNames = sameNames && k.record.Names == a.active
		for b, holder := range k.record.Holders {
			if slices.ContainsFunc(k.instances, func(s knativeInstance) bool { return k.liveMember(s) != nil && s.stateful.Ordinal == holder }) {
				holders[b]++
			}
		}
	}
	split := fmt.Sprintf("the pods are split between Leases that know nothing of each other, as when a rollout changes the component's name or %s. %s",
		compat.EnvGroup, strings.Join(leases, "; "))
	if sameNames {
		explained = slices.DeleteFunc(f.bucketsIn(Contested), func(b int) bool { return holders[b] < 2 })
	}
	fix := f.finishRollout(a.set) + ", so that every pod uses one Lease. Next time, scale to 0 before such a change"
	switch {
	case !sameNames:
		f.problem("split-fleet", "some keys have two owners or none, because the Leases have different buckets: "+split, fix)
	case len(explained) > 0:
		f.problem("split-fleet", fmt.Sprintf("more than one pod reconciles %s: %s", ordinal.FormatBuckets(explained), split), fix)
	default:
		f.notef("%s. No bucket is held in more than one of them now", split)
	}
	return explained
}

func (k *knative) describeLease() string {
	identity := fmt.Sprintf("component %q", k.lease.Annotations[ordinal.ComponentAnnotation])
	if group := k.lease.Annotations[ordinal.GroupAnnotation]; group != "" {
		identity += fmt.Sprintf(", group %q", group)
	}
	return fmt.Sprintf("Lease %s (%s)", k.lease.Name, identity)
}
