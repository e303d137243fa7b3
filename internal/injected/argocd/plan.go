package argocd

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/everyshard/everyshard/internal/injected/argocd/fencename"
	"github.com/everyshard/everyshard/internal/injected/argocd/planlease"
	"github.com/everyshard/everyshard/internal/injected/label"
	"github.com/everyshard/everyshard/internal/injected/machine"
	"github.com/everyshard/everyshard/internal/injected/report"
	"github.com/everyshard/everyshard/internal/injected/runner"
	"github.com/everyshard/everyshard/sharding"
)

// unevenLeases is for how many lease durations a new plan must have been worthwhile before it is published.
const unevenLeases = 5

// planner reads the plan of the algorithm balanced once in each retry period. In the replica that has the
// strays' Lease, which is shard 0 or its stand-in, it also publishes the plan. The fence makes it safe
// for the replicas to hear of a plan at different times.
type planner struct {
	owner  *Owner
	leases coordinationclient.LeaseInterface
	machine.Timings
	log report.Log

	plan sharding.Plan
	// worthwhileSince is since when every proposal has been worthwhile, or [machine.Never].
	worthwhileSince time.Duration
}

// followPlan returns the plan after each attempt to read it, until the context ends.
func (o *Owner) followPlan(ctx context.Context, timings machine.Timings, logger report.Logger) <-chan sharding.Plan {
	p := &planner{
		owner: o, leases: o.pod.Client.CoordinationV1().Leases(o.pod.Namespace), Timings: timings,
		log: report.NewLog(logger, reminderPeriod), worthwhileSince: machine.Never,
	}
	plans := make(chan sharding.Plan)
	go func() {
		for ctx.Err() == nil {
			p.look(ctx)
			runner.Send(ctx, plans, p.plan)
			select {
			case <-ctx.Done():
			case <-time.After(p.RetryPeriod):
			}
		}
	}()
	return plans
}

func (p *planner) look(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, p.RetryPeriod)
	defer cancel()
	switch lease, err := p.leases.Get(ctx, planlease.Name, metav1.GetOptions{}); {
	case err == nil:
		p.plan = planlease.Decode(lease)
		p.publishIfDue(ctx, lease)
	case apierrors.IsNotFound(err):
		// The last plan stands, and is published again, so a deletion moves no cluster.
		p.publishIfDue(ctx, new(coordinationv1.Lease))
	case apierrors.IsForbidden(err):
		// A replica that starts now has no plan, and there is no fence to settle a difference.
		p.plan = sharding.Plan{}
		p.warn("read", fmt.Sprintf("this pod may not read Lease %s, so it places clusters by %s and not by their load; "+
			"grant its ServiceAccount RBAC permission for leases (everyshard enable)", planlease.Name, sharding.RendezvousURL))
	default:
		p.warn("read", fmt.Sprintf("this pod cannot read Lease %s, so it goes by the last plan that it has read, or else by %s; "+
			"check its connection to the API server. The error: %v", planlease.Name, sharding.RendezvousURL, err))
	}
}

func (p *planner) warn(topic, line string) {
	p.log.Repeat(p.owner.gates.Now(), topic, p.log.Warn, line)
}

// publishIfDue makes the first plan, and one for a new replica count, at once. It is given an empty Lease if there is none.
func (p *planner) publishIfDue(ctx context.Context, lease *coordinationv1.Lease) {
	fleet, now, since := p.owner.fleet.Load(), p.owner.gates.Now(), p.worthwhileSince
	p.worthwhileSince = machine.Never
	if fleet == nil || !p.owner.manages(fencename.Strays) {
		return
	}
	// The count has been accepted by the replica's cache.
	proposal, _ := sharding.Rebalance(p.plan, fleet.replicas, fleet.clusters, fleet.apps)
	if proposal.Worthwhile {
		p.worthwhileSince = min(since, now)
	}
	next, exists := p.plan, lease.Name != ""
	if next.Replicas != fleet.replicas || now-p.worthwhileSince >= unevenLeases*p.LeaseDuration {
		next = proposal.Plan
	} else if exists {
		return
	}

	err := planlease.Encode(next, lease)
	if err == nil && exists {
		_, err = p.leases.Update(ctx, lease, metav1.UpdateOptions{FieldManager: label.Value})
	} else if err == nil {
		_, err = p.leases.Create(ctx, lease, metav1.CreateOptions{FieldManager: label.Value})
	}
	switch {
	case err == nil:
		p.plan, p.worthwhileSince = next, machine.Never
		p.log.Info(fmt.Sprintf("published a plan for %d shards, in which %d clusters are not where %s puts them", next.Replicas, len(next.Moved), sharding.RendezvousURL))
	case !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err):
		p.warn("write", fmt.Sprintf("this pod cannot write Lease %s, so clusters stay where the last plan or else %s puts them, whatever their load; "+
			"check the namespace's quota and admission policies for Leases. The error: %v", planlease.Name, sharding.RendezvousURL, err))
	}
}
