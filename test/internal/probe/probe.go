// Package probe is a Knative controller that reports what it does, for the tests to judge.
//
// It keeps every key it owns in a reconcile almost all the time, so two owners show as overlapping
// reconciles however briefly they coexist. A key it does not own is dropped from the queue, as
// generated reconcilers do, and comes back only through Promote.
package probe

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/injection/sharedmain"
	"knative.dev/pkg/leaderelection"
	"knative.dev/pkg/signals"
	"knative.dev/pkg/system"
)

const (
	// Component is the name that the probe gives Knative.
	Component = "probe"
	// SettingsVariable holds Settings as JSON.
	SettingsVariable = "PROBE_SETTINGS"
	// KeyLabel marks the ConfigMaps that are the probe's keys.
	KeyLabel = "probe-key"
	// FaultEntry is the entry of a key's data that may hold a Fault.
	FaultEntry = "fault"
	// PanicMessage is what a key with the fault Panic panics with.
	PanicMessage = "the probe was told to panic"
	// LateController is the name of the controller that Settings.Late adds.
	LateController = "late"
)

// Fault is a way for the reconcile of one key to go wrong.
type Fault string

// The faults.
const (
	NoFault Fault = ""
	// Hang ignores its context, and returns only when the fault is taken away.
	Hang  Fault = "hang"
	Panic Fault = "panic"
)

// Slow is the fault of a key whose every reconcile takes the given time, unless it is cancelled.
func Slow(each time.Duration) Fault { return Fault(each.String()) }

// Settings shape a probe.
type Settings struct {
	// Controllers is the number of controllers, named by ControllerName, over the same keys.
	Controllers int
	// Workers is each controller's concurrency. The default is more than any test has keys on a pod.
	Workers int
	// Duration is how long a reconcile takes, unless its context is cancelled.
	Duration time.Duration
	// PromoteFailures is how often each Promote of a bucket fails before it succeeds.
	PromoteFailures int
	// PromoteDelay is how long a Promote takes.
	PromoteDelay time.Duration
	// Late adds a controller that starts at SIGUSR1.
	Late bool
	// Webhook adds an admission controller, whose one key is WebhookKey.
	Webhook bool
	// Jobs adds a controller that does each ConfigMap with the JobLabel once, going by its informer.
	Jobs bool
	// IdleJobs gives that controller so many more keys, which have no object, and each take IdleDuration.
	// They are queued at the start, as an informer's are, and by Promote.
	IdleJobs     int
	IdleDuration time.Duration
	// Unfollowed keeps a program with its own main from calling FollowWatches.
	Unfollowed bool
	// Direct calls NewStatefulSetBucketAndSet as Knative Serving's autoscaler does.
	Direct bool
	// Operator is read only by the module operatorprobe, which also goes by Controllers, Workers, Duration, Jobs and IdleDuration.
	Operator OperatorSettings
}

// OperatorSettings shape the probe that is built on controller-runtime.
type OperatorSettings struct {
	// KeepsLease leaves LeaderElectionReleaseOnCancel off. PlainQueue turns the priority queue off.
	KeepsLease, PlainQueue bool
	// Extras each add a controller:
	//   - "channel" gets each key once, from the leader. "late-channel" begins to watch that channel at SIGUSR1.
	//   - "typed" has strings for requests.
	//   - "late" is one more controller of the keys, which is added at SIGUSR1.
	//   - "own-cache" is the controller of the jobs, which reads them from a cache that it adds to the manager.
	Extras []string
}

// Variable is the value of SettingsVariable.
func (s Settings) Variable() string {
	text, _ := json.Marshal(s) // Numbers and booleans cannot fail.
	return string(text)
}

// ReadSettings returns this process's.
func ReadSettings() (s Settings) {
	if err := json.Unmarshal([]byte(os.Getenv(SettingsVariable)), &s); err != nil {
		log.Fatalf("%s: %v", SettingsVariable, err)
	}
	return s
}

// ControllerName is the name of the i-th of Settings.Controllers.
func ControllerName(i int) string { return fmt.Sprint("controller", i) }

// Probe is one process's controllers.
type Probe struct {
	Settings
	route Route
	late  sync.WaitGroup
}

// Main runs a probe until SIGTERM. The route is the sharding API that it calls where it does not
// go through sharedmain, which is everywhere if ownMain is set.
func Main(route Route, ownMain bool) {
	p := &Probe{Settings: ReadSettings(), route: route}
	p.Workers = cmp.Or(p.Workers, 300)
	leaderelection.MaxBuckets = 1024
	// The profiling server would bind every interface; with an invalid port it gives up.
	if err := os.Setenv("PROFILING_PORT", "-1"); err != nil {
		log.Fatal(err)
	}
	ctx := injection.WithNamespaceScope(signals.NewContext(), system.Namespace())
	if ownMain || p.Direct {
		p.runOwnMain(ctx)
	} else {
		sharedmain.MainWithContext(withWebhookOptions(sharedmain.WithHealthProbesDisabled(ctx)), Component, p.constructors()...)
	}
	p.late.Wait()
}

func (p *Probe) constructors() []injection.ControllerConstructor {
	var constructors []injection.ControllerConstructor
	for i := range p.Controllers {
		constructors = append(constructors, func(ctx context.Context, _ configmap.Watcher) *controller.Impl {
			if p.Late && i == 0 {
				p.startAtSignal(ctx, p.newController(ctx, LateController))
			}
			return p.newController(ctx, ControllerName(i))
		})
	}
	if p.Jobs {
		constructors = append(constructors, p.newJobController)
	}
	if p.Webhook {
		constructors = append(constructors, p.newWebhook)
	}
	return constructors
}

func (p *Probe) startAtSignal(ctx context.Context, impl *controller.Impl) {
	start := make(chan os.Signal, 1)
	signal.Notify(start, syscall.SIGUSR1)
	p.late.Go(func() {
		select {
		case <-ctx.Done():
		case <-start:
			if err := p.route.StartAll(ctx, impl); err != nil {
				log.Fatal(err)
			}
		}
	})
}
