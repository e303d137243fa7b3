package fence

import (
	"testing"
	"time"

	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/machine"
)

func TestOnlyAForbiddenListWaitsLong(t *testing.T) {
	timings := machine.Timings{LeaseDuration: 60 * time.Second, RenewDeadline: 40 * time.Second, RetryPeriod: 10 * time.Second}
	f := New(claims.Config{Timings: timings, Host: "ctl-0", Nonce: "n"}, false, 0)
	var now time.Duration
	f.Step(now, Assign{Shards: 1})
	waitAfter := func(answer claims.Listed) time.Duration {
		answeredAt := now
		for out := f.Step(now, answer); len(out.Requests) == 0; out = f.Step(now, machine.Tick{}) {
			now = out.WakeAt
		}
		return now - answeredAt
	}

	forbidden := claims.Listed{Outcome: machine.Forbidden}
	for range 10 {
		waitAfter(forbidden)
	}
	if wait := waitAfter(forbidden); wait != timings.LeaseDuration/2 {
		t.Errorf("a list that stays forbidden is tried again after %s, want half a lease duration", wait)
	}
	if wait := waitAfter(claims.Listed{Outcome: machine.Failed}); wait > timings.RetryPeriod {
		t.Errorf("a list that then times out is tried again after %s, want a retry period at most", wait)
	}
}
