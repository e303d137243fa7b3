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

// watch looks once per interval until ctx ends, passes on each report that
// differs from the one before, and returns the last verdict. An error in the
// first look ends it. Later ones go to failed, once each, since an API
// server may well be away for a moment in the rollout that is being watched.
func watch(ctx context.Context, reader *read.Reader, interval time.Duration, changed func(*report.Report) error, failed func(error)) (report.Verdict, error) {
	last, err := look(ctx, reader)
	if err == nil {
		err = changed(last)
	}
	if err != nil {
		return report.Unknown, err
	}
	var lastFailure string
	for {
		select {
		case <-ctx.Done():
		case <-time.After(interval):
		}
		next, err := look(ctx, reader)
		switch {
		case ctx.Err() != nil:
			return last.Verdict, nil //nolint:nilerr // An interrupt is how a watch ends.
		case err != nil:
			if err.Error() != lastFailure {
				failed(err)
			}
			last, lastFailure = &report.Report{Verdict: report.Unknown}, err.Error()
		case !reflect.DeepEqual(next, last):
			if err := changed(next); err != nil {
				return report.Unknown, err
			}
			last, lastFailure = next, ""
		}
	}
}
