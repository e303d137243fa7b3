package member

import (
	"cmp"
	"context"
	"math/rand/v2"
	"regexp"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"

	"github.com/everyshard/everyshard/internal/injected/caches"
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
	Fleet ordinal.FleetID
	Host  string
	// Build is the version of the program's source.
	Build   string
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
	pod := OwnPod(c.Client, c.Timings.RetryPeriod)
	machine := leases.New(leases.Config{
		Timings: c.Timings, Host: c.Host, Nonce: newNonce(), Seed: rand.Uint64(),
		Container: containerOf(pod, c.Host, c.Fleet.Component, c.Fleet.Group), Revision: revisionOfPod(c.Build, pod.Name, c.Host),
	}, leases.Balance)
	reporter := report.NewLeaseMode(WithEvents(c.Logger, c.Client), c.Namespace, c.Fleet, c.Timings, machine.Status)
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
	releases := func(unit string) (seen []release) {
		for _, r := range machine.Releases(unit) {
			seen = append(seen, release{r.Marks, r.SeenAt, r.Early})
		}
		return seen
	}
	loop := leaseLoop{
		gates: gates, machine: machine, store: namespaceStore{leaseClient(c.Client, c.Namespace), c.Timings}, reporter: reporter, served: served,
		handover: &catchUp[string]{tap: &caches.Process, retryPeriod: c.Timings.RetryPeriod, releases: releases, gaveUp: reporter.StartedBehind},
	}
	loop.run(leases.Tick{})
}

var (
	// generatedName matches the names that a ReplicaSet gives its pods. Those that are cut to 63 characters have no last dash.
	generatedName = regexp.MustCompile(`^(.*-|.{58})[bcdfghjklmnpqrstvwxz24-9]{5}$`)
	ordinalName   = regexp.MustCompile(`^(.*-)\d+$`)
)

// revisionOfPod returns what the pods of one rollout share, and those of another do not: the
// version of their source, and what their names have in common. pod is empty if the API
// server has not named it. The host name may then be a node's, and those often end in a number.
func revisionOfPod(build, pod, host string) string {
	parts := generatedName.FindStringSubmatch(cmp.Or(pod, host))
	if parts == nil {
		parts = ordinalName.FindStringSubmatch(pod)
	}
	if parts == nil {
		return digest(build)
	}
	return digest(build, parts[1])
}
