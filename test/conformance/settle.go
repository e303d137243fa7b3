package conformance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/everyshard/everyshard/test/internal/rig"
)

const (
	// roundPeriod is the shortest time between two writes of one object.
	roundPeriod = time.Second
	// A fleet that is wrong is judged once it has not changed for steadyWindows, and at the latest
	// after mostWindows. By default the first is longer than a lease duration.
	steadyWindows = 3
	mostWindows   = 18
)

// moment is a fleet that has settled. The zero value stands for the time before the launch.
type moment struct {
	size      Size
	ownership ownership
}

// rounds are the times at which all objects began to be written, for each such round that was completed.
type rounds struct {
	mu     sync.Mutex
	starts []time.Time
}

// before returns the start of the latest completed round that began before t, or the zero time.
func (r *rounds) before(t time.Time) (start time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.starts {
		if s.Before(t) {
			start = s
		}
	}
	return start
}

// writeUntil keeps the controller busy, so that a handoff happens among reconciles and every owner shows.
func (f *fleet) writeUntil(ctx context.Context, stop <-chan struct{}, done *rounds) error {
	for {
		start := time.Now()
		for _, name := range f.objects {
			if err := f.Write(ctx, f.site, name); err != nil {
				return fmt.Errorf("writing the object %s: %w", name, err)
			}
		}
		done.mu.Lock()
		done.starts = append(done.starts, start)
		done.mu.Unlock()
		select {
		case <-stop:
			return nil
		case <-time.After(roundPeriod - time.Since(start)):
		}
	}
}

// underLoad writes the objects over and over, for as long as a function runs.
func (f *fleet) underLoad(ctx context.Context, do func(context.Context, *rounds) error) error {
	var written rounds
	stop := make(chan struct{})
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return f.writeUntil(ctx, stop, &written) })
	group.Go(func() error {
		defer close(stop)
		return do(ctx, &written)
	})
	return group.Wait()
}

// take makes a change under load, and judges both the change and what the fleet settles to.
func (f *fleet) take(ctx context.Context, change step, before moment) (results []Result, after moment, err error) {
	err = f.underLoad(ctx, func(ctx context.Context, written *rounds) error {
		began := time.Now()
		name, err := change(ctx, f)
		if err != nil {
			return err
		}
		if err := f.Await(ctx, fmt.Sprintf("every pod to print the ReadyLine %q", f.ReadyLine), f.RolledOut); err != nil {
			return err
		}
		if results, after.ownership, err = f.settle(ctx, name, written); err != nil {
			return err
		}
		after.size = f.size
		results = append(results, f.judgeChange(name, began, before, after)...)
		return f.usable()
	})
	return results, after, err
}

// settle watches a sliding window until the fleet is right for the whole of one, or stays wrong.
func (f *fleet) settle(ctx context.Context, name string, written *rounds) ([]Result, ownership, error) {
	ready := time.Now()
	var previous ownership
	var firstSeen, changed time.Time
	for {
		select {
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		case <-time.After(roundPeriod / 2):
		}
		if err := f.CrashLoop(); err != nil {
			return nil, nil, err
		}
		now := time.Now()
		since := written.before(now.Add(-f.Window))
		if since.Before(ready) {
			if now.Sub(ready) > rig.RolloutTimeout+f.Window {
				return nil, nil, errors.New("the objects take minutes to write: make the Controller's Write return at once")
			}
			continue
		}
		keys, o := f.ownership(since)
		if previous == nil {
			firstSeen = now
		}
		if previous == nil || o.differsFrom(previous, keysOnPods, "", "") != "" {
			previous, changed = o, now
		}
		results := judgeFleet(name, f.site.Namespace, f.size, keys, o)
		results = slices.DeleteFunc(results, func(r Result) bool { return f.Deployment && r.Requirement == StockAgreement })
		right := !slices.ContainsFunc(results, func(r Result) bool { return r.CounterExample != "" })
		if right || now.Sub(changed) > steadyWindows*f.Window || now.Sub(firstSeen) > mostWindows*f.Window {
			return results, o, nil
		}
	}
}

func (f *fleet) judgeChange(name string, began time.Time, before, after moment) []Result {
	var results []Result
	if before.ownership == nil {
		before = after
	}
	if before.size != after.size {
		share := Size{f.size.Buckets, max(before.size.Replicas, after.size.Replicas)}.fairShare()
		results = append(results, Result{Movement, name, after.ownership.movedTooMuch(before.ownership, keysOnPods, share)})
	}
	handedOver := map[string]bool{}
	for i, o := range after.ownership {
		handedOver[o.item] = after.ownership.oneOwnerSince(before.ownership, i)
	}
	return append(results, Result{Drain, name, f.overlap(handedOver, began)})
}
