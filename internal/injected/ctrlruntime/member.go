package ctrlruntime

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/everyshard/everyshard/internal/injected/balance"
	"github.com/everyshard/everyshard/internal/injected/caches"
	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/cohort"
	"github.com/everyshard/everyshard/internal/injected/ctrlruntime/buckets"
	"github.com/everyshard/everyshard/internal/injected/ctrlruntime/env"
	"github.com/everyshard/everyshard/internal/injected/gate"
	"github.com/everyshard/everyshard/internal/injected/leasemode"
	"github.com/everyshard/everyshard/internal/injected/leasename"
	"github.com/everyshard/everyshard/internal/injected/machine"
	"github.com/everyshard/everyshard/internal/injected/report"
	"github.com/everyshard/everyshard/internal/injected/runner"
)

// missingInterval is the time between two errors about a named controller that the manager lacks.
const missingInterval = time.Minute

// member is a manager's part in its cohort.
type member struct {
	operator *Operator
	config   leasemode.Config
	names    cohort.Names
	buckets  claims.Group
	gates    *gate.Group[string]
	// inputs has the latest change of readiness, until the loop takes it.
	inputs chan machine.Event

	mu sync.Mutex
	// awaited has the named controllers that have yet to run, and starting counts those that the manager has and that have yet to.
	awaited     []string
	starting    int
	withdrawn   bool
	controllers []*sharded
}

// newMember returns the reason if the pod cannot be sharded. It is given the names of the controllers to shard, and of those that cannot be.
func (o *Operator) newMember(ctx context.Context, wanted, refused []string) (*member, error) {
	lease, isLease := o.election.Lock.(*resourcelock.LeaseLock)
	timings := o.election.timings()
	switch {
	case o.election.Lock == nil:
		return nil, errors.New("leader election is off; turn it on, as with --leader-elect")
	case o.election.OwnLock || !isLease:
		return nil, errors.New("the operator brings a lock of its own for the election; remove " + env.ControllersVariable)
	case !claims.ValidTimings(timings):
		return nil, fmt.Errorf("its lease duration, %s in whole seconds, is not above its renew deadline of %s; raise it", timings.LeaseDuration, timings.RenewDeadline)
	}
	leader := lease.LeaseMeta.Name
	numbers := fmt.Sprintf("%s %d %d %d %d", o.settings.By, o.settings.Count, timings.LeaseDuration, timings.RenewDeadline, timings.RetryPeriod)
	digest := runner.Digest(strings.Join(wanted, ","), strings.Join(refused, ","), numbers)[:buckets.DigestLength]
	m := &member{
		operator: o, gates: gate.NewGroup[string](), inputs: make(chan machine.Event, 1), awaited: slices.Clone(wanted),
		names:   cohort.Names{Lease: leader, Self: lease.Identity(), Digest: digest},
		buckets: buckets.Set{Leader: leader, Digest: digest, Division: o.settings.Division}.Group(),
	}
	last := m.buckets.Units[m.buckets.Size-1]
	if len(last) > validation.DNS1123SubdomainMaxLength {
		return nil, fmt.Errorf("its leader election ID %q leaves no room for a bucket's name; shorten it", leader)
	}

	client, clientErr := kubernetes.NewForConfig(rest.AddUserAgent(rest.CopyConfig(o.election.Config), "everyshard"))
	host, hostErr := os.Hostname()
	if err := errors.Join(clientErr, hostErr); err != nil {
		return nil, err
	}
	m.config = leasemode.Config{
		Timings: timings, Client: client, Logger: o.logger, Namespace: lease.LeaseMeta.Namespace, Fleet: report.Fleet{Component: leader},
		Host: host, Build: sourceVersion(), GroupOf: leasename.GroupOf, Wrap: m.wrap, Inputs: m.inputs, EditMarks: m.withDeletions,
		// An unpatched leader starts with a fresh list, and the default retry period is only two seconds.
		Tap: &o.tap, InformerWait: timings.RenewDeadline,
	}
	if err := checkAccess(ctx, m.config, leader, last); err != nil {
		return nil, err
	}
	o.lock.lens, m.config.Metrics = &cohort.Lens{Names: m.names}, newMetrics(o.registry, leader)
	return m, nil
}

// sourceVersion returns what the go command has recorded of the program's source, which may be nothing.
func sourceVersion() string {
	if info, found := debug.ReadBuildInfo(); found {
		return info.Main.Version
	}
	return ""
}

// run holds a share of the buckets until the context ends, and the controllers have given them up.
func (m *member) run(ctx context.Context) error {
	// This gate keeps the group running while it has no controller, and through it a leader claims the buckets.
	g := m.gates.Add(placeholder{m.buckets.Units})
	if g == nil {
		return nil
	}
	defer m.gates.Remove(g)
	defer context.AfterFunc(ctx, func() { m.gates.Stop(g) })()
	go func() {
		// The only error is the end of the context.
		_ = wait.PollUntilContextCancel(ctx, missingInterval, true, func(context.Context) (bool, error) { return !m.operator.reportMissing(), nil })
	}()
	leasemode.Run(m.config, m.gates)
	return nil
}

// placeholder is a controller with no work.
type placeholder struct{ units []string }

func (placeholder) Name() string                               { return "everyshard" }
func (p placeholder) Units() []string                          { return p.units }
func (placeholder) Confined() bool                             { return true }
func (placeholder) Queued() int                                { return 0 }
func (placeholder) Promote(string) error                       { return nil }
func (placeholder) PromoteFailed(string, error, time.Duration) {}
func (placeholder) Demote(string)                              {}

// update applies a change, and tells the lock and the loop if the pod has become ready to share, or has ceased to be.
// A pod that shares goes on doing so while a further controller starts.
func (m *member) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	shares := &m.operator.lock.shares
	if ready := !m.withdrawn && (shares.Load() || len(m.awaited) == 0 && m.starting == 0); shares.Swap(ready) != ready {
		select {
		case <-m.inputs:
		default:
		}
		m.inputs <- cohort.Share{Ready: ready}
	}
}

// withdraw stops the pod from sharing, because one of its controllers has turned out to be unsafe to shard.
func (m *member) withdraw(controller string, why error) {
	m.update(func() {
		if !m.withdrawn {
			m.config.Logger.Error(fmt.Sprintf("controller %q cannot be sharded, because %v; take it out of %s. "+
				"Until then this pod works only if it is the leader, and then on every key", controller, why, env.ControllersVariable))
		}
		m.withdrawn = true
	})
}

func (m *member) wrap(units *balance.Machine) leasemode.Step {
	members := cohort.New(m.names, units)
	var reported string
	var catchingUp atomic.Int32
	return func(now time.Duration, event machine.Event) claims.Output {
		m.inheritDeletions(event)
		out := members.Step(now, event)
		if members.HasJustFollowedStranger() {
			catchingUp.Add(1)
			go func() {
				defer catchingUp.Add(-1)
				m.catchUp()
			}()
		}
		if catchingUp.Load() > 0 {
			out.AdmitUntil, out.WakeAt = 0, min(out.WakeAt, now+caches.PollPeriod)
		}
		if stranger := members.Stranger(); stranger != reported {
			if reported = stranger; stranger != "" {
				m.config.Logger.Info(fmt.Sprintf("this pod stands by while the leader, %q, does all the work. That pod is unpatched, has other settings, or is not ready to share", stranger))
			}
		}
		return out
	}
}

// resign gives up the leader's Lease, once every runnable has returned.
func (m *member) resign() {
	ctx, cancel := context.WithTimeout(context.Background(), machine.MaxFarewell)
	defer cancel()
	for leases := m.config.Leases(); ; {
		listed, _, err := leases.List(ctx, machine.MaxFarewell)
		next, write := m.names.Resign(listed.Leases, m.buckets.GroupID)
		if write {
			_, err = leases.Do(ctx, claims.Request{Verb: machine.Write, Name: next.Name, Lease: next, Base: next.Object, Timeout: machine.MaxFarewell}, nil)
		}
		if err != nil {
			m.config.Logger.Warn(fmt.Sprintf("this pod could not release Lease %s, so the next leader may wait for it to expire: %v", m.names.Lease, err))
		}
		if err != nil || !write {
			return
		}
	}
}
