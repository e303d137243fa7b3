package conformance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/everyshard/everyshard/test/conformance/controlplane"
	"github.com/everyshard/everyshard/test/internal/proxy"
)

const (
	freshnessObjects = 16
	// watchLag is how late the new owner's watches are. It is well under the ten seconds that a pod waits for them by default.
	watchLag = 6 * time.Second
	// seenAfter is ample for the old owner, whose watches are not late, to have seen a write.
	seenAfter = 2 * time.Second
)

// checkFreshness needs no help from the program: it knows when the new owner can first have seen each write.
func checkFreshness(ctx context.Context, plane *controlplane.ControlPlane, c Controller) (results []Result, err error) {
	link, err := proxy.New(plane.Config())
	if err != nil {
		return nil, err
	}
	defer link.Close()
	lag := link.Lag(proxy.IsInformerWatch)
	f := newFleet(plane, c, Size{2, 2}, freshnessObjects)
	f.route = link.Route
	defer func() { err = errors.Join(err, f.stop()) }()
	name := fmt.Sprintf("%v, one of which goes while the other's watches are %v late", f.size, watchLag)
	if err := f.prepare(ctx, plane); err != nil {
		return nil, fmt.Errorf("preparing for %s: %w", name, err)
	}

	result := Result{Requirement: Freshness, Case: name}
	if err := f.underLoad(ctx, func(ctx context.Context, written *rounds) (err error) {
		result.CounterExample, err = f.moveToLatePod(ctx, lag, written)
		return err
	}); err != nil {
		return nil, fmt.Errorf("with %s: %w\n%s", name, err, f.Journal.Tail())
	}
	return []Result{result}, nil
}

func (f *fleet) moveToLatePod(ctx context.Context, lag *proxy.Lag, written *rounds) (counterExample string, err error) {
	pass := func(what string, length time.Duration) error {
		until := time.Now().Add(length)
		return f.Await(ctx, what, func(context.Context) (bool, error) { return time.Now().After(until), nil })
	}
	if err := f.Workload.Launch(ctx, f.Plane); err != nil {
		return "", err
	}
	// A Deployment's pods may move a bucket once they have run for a retry period.
	if err := errors.Join(f.Await(ctx, "every pod to be ready", f.RolledOut), pass("the pods to settle", 2*watchLag)); err != nil {
		return "", err
	}
	leaver, taker := f.Pod(1), f.Pod(0)
	if f.Deployment && len(f.keysOf(leaver, time.Now().Add(-f.Window))) == 0 {
		leaver, taker = taker, leaver
	}
	lag.Set(watchLag, taker)
	if err := pass("the watches to fall behind", watchLag); err != nil {
		return "", err
	}

	left := time.Now()
	moved, lastSeen := f.keysOf(leaver, left.Add(-watchLag)), written.before(left.Add(-seenAfter))
	if f.Deployment {
		err = f.DeletePod(ctx, leaver)
	} else {
		_, err = scaleTo(1)(ctx, f)
	}
	if err := errors.Join(err, pass("the watches to catch up", watchLag)); err != nil {
		return "", err
	}
	for _, r := range f.Journal.Reconciles(left) {
		if early := lastSeen.Add(watchLag).Sub(r.Start); r.Process.Pod == taker && early > 0 && slices.Contains(moved, r.Key) {
			return fmt.Sprintf("%s took over %s from %s, and began to reconcile it %v before its watch brought a write that was made %v before the move",
				taker, r.Key, leaver, early.Round(time.Millisecond), left.Sub(lastSeen).Round(time.Millisecond)), nil
		}
	}
	return "", f.usable()
}

// keysOf returns those that a pod has reconciled after since.
func (f *fleet) keysOf(pod string, since time.Time) (keys []string) {
	for _, r := range f.Journal.Reconciles(since) {
		if r.Process.Pod == pod {
			keys = append(keys, r.Key)
		}
	}
	return keys
}
