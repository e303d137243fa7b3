package observe

import (
	"context"
	"reflect"
	"time"
)

// Watch observes once per interval until ctx ends, passes on each report that
// differs from the one before, and returns the last verdict. An error in the
// first observation ends it. Later ones go to failed, once each, since an API
// server may well be away for a moment in the rollout that is being watched.
func (o *Observer) Watch(ctx context.Context, interval time.Duration, changed func(*Report) error, failed func(error)) (Verdict, error) {
	last, err := o.Observe(ctx)
	if err == nil {
		err = changed(last)
	}
	if err != nil {
		return Unknown, err
	}
	var lastFailure string
	for {
		select {
		case <-ctx.Done():
		case <-time.After(interval):
		}
		report, err := o.Observe(ctx)
		switch {
		case ctx.Err() != nil:
			return last.Verdict, nil //nolint:nilerr // An interrupt is how a watch ends.
		case err != nil:
			if err.Error() != lastFailure {
				failed(err)
			}
			last, lastFailure = &Report{Verdict: Unknown}, err.Error()
		case !reflect.DeepEqual(report, last):
			if err := changed(report); err != nil {
				return Unknown, err
			}
			last, lastFailure = report, ""
		}
	}
}
