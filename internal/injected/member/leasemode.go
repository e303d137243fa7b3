package member

import (
	"context"
	"math/rand/v2"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"

	"github.com/everyshard/everyshard/internal/injected/gate"
	"github.com/everyshard/everyshard/internal/injected/leases"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
	"github.com/everyshard/everyshard/internal/injected/report"
)

// LeaseConfig describes a process in Lease mode.
type LeaseConfig struct {
	Client    kubernetes.Interface
	Logger    report.Logger
	Namespace string
	// Fleet has no StatefulSet. It labels the metrics, and tells a pod's containers apart.
	Fleet   ordinal.FleetID
	Host    string
	Timings leases.Timings
}

// CanWatchLeases returns why the process cannot follow its namespace's Leases, if it
// cannot. It keeps asking for the renew deadline, unless it is forbidden.
func (c LeaseConfig) CanWatchLeases(ctx context.Context) error {
	client, options := leaseClient(c.Client, c.Namespace), watchOptions("everyshard")
	var last error
	err := wait.PollUntilContextTimeout(ctx, c.Timings.RetryPeriod/10, c.Timings.RenewDeadline, true, func(ctx context.Context) (bool, error) {
		if _, last = client.List(ctx, options); last == nil {
			var w watch.Interface
			if w, last = client.Watch(ctx, options); last == nil {
				w.Stop()
			}
		}
		return last == nil || apierrors.IsForbidden(last), nil
	})
	if last != nil {
		return last
	}
	return err
}

// RunLeases holds a fair share of the Leases that the gates' controllers name as their
// units, until the gates are stopping and every Lease is released.
func RunLeases(c LeaseConfig, gates *gate.Group[string]) {
	machine := leases.New(leases.Config{
		Timings: c.Timings, Host: c.Host, Nonce: newNonce(), Seed: rand.Uint64(),
		Container: containerOf(c.Client, c.Timings.RetryPeriod, c.Host, c.Fleet.Component, c.Fleet.Group),
	}, leases.Balance)
	reporter := report.NewLeaseMode(withEvents(c.Logger, c.Client), c.Namespace, c.Fleet, c.Timings, machine.Status)
	defer reporter.Close()

	var told [][]string
	served := func() (leases.Event, bool) {
		units := gates.Units()
		if slices.EqualFunc(units, told, slices.Equal) {
			return nil, false
		}
		told = units
		var serve leases.Serve
		for _, names := range units {
			serve.Groups = append(serve.Groups, leases.NewGroup(names))
		}
		return serve, true
	}
	loop := leaseLoop{gates: gates, machine: machine, store: namespaceStore{leaseClient(c.Client, c.Namespace), c.Timings}, reporter: reporter, served: served}
	loop.run(leases.Tick{})
}
