package direct

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"
	"k8s.io/utils/ptr"

	"github.com/everyshard/everyshard/internal/injected/report"
	"github.com/everyshard/everyshard/internal/injected/runner"
)

const (
	// readTimeout bounds how long a program's start waits for the API server.
	readTimeout = 5 * time.Second
	watchPeriod = 10 * time.Second
	// longestPause is the longest time between the reads of a pod that could not read.
	longestPause = time.Minute
	// blindLimit is how long a pod keeps its division once it may no longer read. An API server that is starting forbids everything.
	blindLimit = 2 * time.Minute
	// kubeletsTurn is how long a pod that is about to be deleted waits for the kubelet's SIGTERM. At a second one, Knative exits without cleaning up.
	kubeletsTurn = 30 * time.Second
)

type result struct {
	division Division
	err      error
}

// results gives a process one answer for life, since callers ask more than once.
var (
	resultsMu sync.Mutex
	results   = map[Caller]result{}
)

// Divide returns the division for this process, and from then on ends the process when it needs another.
// An error says why the StatefulSet cannot be read, and comes with the zero Division.
func Divide(c Caller, logger report.Logger) (Division, error) {
	if c.Buckets == 1 && c.Ordinal == 0 {
		return Division{}, nil // No count changes that this pod has every key.
	}
	resultsMu.Lock()
	defer resultsMu.Unlock()
	if r, found := results[c]; found {
		return r.division, r.err
	}
	if c.Namespace == "" || c.StatefulSet == "" {
		return Division{}, errors.New("its name or namespace is empty")
	}
	config, err := restConfig()
	if err != nil {
		return Division{}, err
	}
	client, err := appsclient.NewForConfig(config)
	if err != nil {
		return Division{}, err
	}

	f := &follower{choice: choice{Caller: c}, client: client.StatefulSets(c.Namespace), logger: logger, terminate: terminate}
	err = f.begin(context.Background())
	results[c] = result{f.division, err}
	// Serving's autoscaler calls again with the size of the set that it was given.
	c.Buckets = f.division.Count
	if _, found := results[c]; !found {
		results[c] = result{f.division, err}
	}
	return f.division, err
}

// follower keeps a process's choice in step with the StatefulSet.
type follower struct {
	choice
	client    appsclient.StatefulSetInterface
	logger    report.Logger
	terminate func(delay, grace time.Duration)
}

// begin makes the choice, and follows the StatefulSet until the context ends.
func (f *follower) begin(ctx context.Context) error {
	set, err := f.read(ctx)
	if err == nil {
		if awaited := f.start(set); awaited != "" {
			f.logger.Warn(fmt.Sprintf("the keys are divided among %s, so some have no pod until %s; this process will then restart", f.division, awaited))
		} else {
			f.logger.Info(fmt.Sprintf("StatefulSet %s has %d replicas, so the keys are divided among %s", f.StatefulSet, podsOf(set).Count, f.division))
		}
	}
	go func() {
		if set = f.awaitRead(ctx, set); set != nil {
			f.follow(ctx, set)
		}
	}()
	return err
}

// read goes through a watch, because a pod that may only get the StatefulSet would never hear of a new pod.
func (f *follower) read(ctx context.Context) (set *appsv1.StatefulSet, err error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	err = fmt.Errorf("the API server gave no answer in %s", readTimeout)
	runner.WatchStatefulSet(ctx, f.client, f.StatefulSet, watchPeriod, func(_ context.Context, seen *appsv1.StatefulSet) {
		if set, err = seen, nil; seen == nil {
			err = errors.New("it does not exist, or this pod may not get and watch it")
		}
		cancel()
	})
	return set, err
}

// awaitRead reads until it has a StatefulSet, or the context ends. It reads just as a new process would. With
// a more patient watch, a pod whose API server is always too slow for its start would restart for ever.
func (f *follower) awaitRead(ctx context.Context, set *appsv1.StatefulSet) *appsv1.StatefulSet {
	for pause := time.Second; set == nil; pause = min(2*pause, longestPause) {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
			set, _ = f.read(ctx) // The first failure has been reported.
		}
	}
	return set
}

// follow ends the process once its division is outdated. last is the state that was last read.
func (f *follower) follow(ctx context.Context, last *appsv1.StatefulSet) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	states := make(chan *appsv1.StatefulSet)
	go runner.WatchStatefulSet(ctx, f.client, f.StatefulSet, watchPeriod, func(ctx context.Context, set *appsv1.StatefulSet) { runner.Send(ctx, states, set) })

	var blind <-chan time.Time
	var why string
	for why == "" {
		select {
		case <-ctx.Done():
			return
		case <-blind:
			why = fmt.Sprintf("StatefulSet %s has been unreadable for %s, and a new pod would go unnoticed", f.StatefulSet, blindLimit)
		case set := <-states:
			switch {
			case set != nil:
				if last, blind = set, nil; f.outdatedBy(set) {
					next, _ := f.divide(set)
					why = fmt.Sprintf("StatefulSet %s, with %d replicas, now calls for %s", f.StatefulSet, podsOf(set).Count, next)
				}
			case blind == nil && f.division.Has(f.Ordinal):
				blind = time.After(blindLimit)
			}
		}
	}
	f.logger.Warn(fmt.Sprintf("this process drops its keys, and sends itself SIGTERM to be restarted: it divides the keys among %s, but %s", f.division, why))
	var delay time.Duration
	if f.isNextToGo(last) {
		delay = kubeletsTurn
	}
	f.terminate(delay, time.Duration(ptr.Deref(last.Spec.Template.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds))*time.Second)
}

var restarting atomic.Bool

// Restarting reports whether this process has found its division outdated, and so has no right to any key.
func Restarting() bool { return restarting.Load() }

// terminate ends this process as the kubelet would. Windows has no SIGTERM, so there it ends at once.
func terminate(delay, grace time.Duration) {
	if restarting.Swap(true) {
		return
	}
	time.Sleep(delay)
	if self, err := os.FindProcess(os.Getpid()); err == nil && self.Signal(syscall.SIGTERM) == nil {
		time.Sleep(grace)
	}
	os.Exit(1)
}
