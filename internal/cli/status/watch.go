package status

import (
	"context"
	"reflect"
	"time"

	"github.com/everyshard/everyshard/internal/cli/judge"
	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/snapshot/read"
)

// look reads the cluster once, and judges what it read.
func look(ctx context.Context, reader *read.Reader) (*report.Report, error) {
	s, err := reader.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	return judge.Report(s)
}

// follower looks at the cluster again and again.
type follower struct {
	reader   *read.Reader
	interval time.Duration
	// patience, unless it is 0, is how long to wait for a report that is settled.
	patience time.Duration
	// changed, if it is set, gets the first report and each that differs from the one before.
	changed func(*report.Report) error
	// failed gets each error once. An API server may well be away for a moment in the rollout that is being followed.
	failed func(error)
}

// follow goes on from the result of a first look until ctx ends, or until the wait does.
// It returns the last report, which has no fleets after an error.
func (f follower) follow(ctx context.Context, next *report.Report, err error) (*report.Report, error) {
	deadline, last, lastFailure := time.Now().Add(f.patience), &report.Report{}, ""
	for {
		if err != nil {
			if err.Error() != lastFailure {
				f.failed(err)
			}
			last, lastFailure = &report.Report{Verdict: report.Unknown}, err.Error()
		} else {
			if last.Time = next.Time; f.changed != nil && !reflect.DeepEqual(next, last) {
				if err := f.changed(next); err != nil {
					return nil, err
				}
			}
			last, lastFailure = next, ""
		}

		pause := f.interval
		if f.patience > 0 {
			if pause = min(pause, time.Until(deadline)); pause <= 0 || last.Settled {
				return last, nil
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
		if next, err = look(ctx, f.reader); ctx.Err() != nil {
			return last, nil //nolint:nilerr // An interrupt is how a watch ends.
		}
	}
}
