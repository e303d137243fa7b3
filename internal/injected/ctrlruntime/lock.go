package ctrlruntime

import (
	"context"
	"encoding/json"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/everyshard/everyshard/internal/injected/cohort"
	"github.com/everyshard/everyshard/internal/injected/machine"
)

// Election is how a manager elects its leader.
type Election struct {
	// Lock is nil if it elects none. OwnLock means that the operator has supplied it.
	Lock    resourcelock.Interface
	OwnLock bool
	// Config is the one that the lock's client was made from.
	Config                                    *rest.Config
	LeaseDuration, RenewDeadline, RetryPeriod time.Duration
	ReleaseOnCancel                           bool
}

func (e Election) timings() machine.Timings {
	// client-go's elector writes whole seconds.
	return machine.Timings{LeaseDuration: e.LeaseDuration.Truncate(time.Second), RenewDeadline: e.RenewDeadline, RetryPeriod: e.RetryPeriod}
}

// Attach takes the unpatched manager's Add and its election, and returns the lock for that manager to use instead.
func (o *Operator) Attach(add func(Runnable) error, election Election) resourcelock.Interface {
	if o.add, o.election = add, election; election.Lock == nil {
		return nil
	}
	o.lock = &lock{Interface: election.Lock, timings: election.timings()}
	return o.lock
}

// lock marks the leader's Lease as the cohort's, and hides the mark from client-go's elector.
type lock struct {
	resourcelock.Interface
	timings machine.Timings
	// lens is set before the elector starts. If it stays nil, the lock changes nothing.
	lens   *cohort.Lens
	shares atomic.Bool
	// renewedAt is when the last write that succeeded was sent.
	renewedAt atomic.Pointer[time.Time]
}

func (l *lock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	if err != nil || l.lens == nil {
		return record, raw, err
	}
	holder, transitions := l.lens.Show(record.HolderIdentity, int32(record.LeaderTransitions), l.shares.Load())
	record.HolderIdentity = holder
	// The elector tells a renewal by these bytes.
	compared := *record
	compared.LeaderTransitions = int(transitions)
	raw, err = json.Marshal(compared)
	return record, raw, err
}

func (l *lock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Create)
}

func (l *lock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Update)
}

func (l *lock) write(ctx context.Context, record resourcelock.LeaderElectionRecord, send func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	switch {
	case l.lens == nil:
		return send(ctx, record)
	case record.HolderIdentity == "":
		// Other pods may be working, so the release is left to [member.resign].
		return nil
	}
	record.HolderIdentity = l.lens.Holder(l.shares.Load())
	sentAt := time.Now()
	err := send(ctx, record)
	if err == nil {
		l.renewedAt.Store(&sentAt)
	}
	return err
}

// hasLost reports whether the process has led, and has failed to renew. It must then exit at once.
func (l *lock) hasLost() bool {
	at := l.renewedAt.Load()
	return at != nil && time.Since(*at) > l.timings.RenewDeadline
}
