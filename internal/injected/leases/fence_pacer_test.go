package leases

import (
	"testing"
	"time"
)

func TestOnlyAForbiddenListWaitsLong(t *testing.T) {
	timings := Timings{LeaseDuration: 60 * time.Second, RenewDeadline: 40 * time.Second, RetryPeriod: 10 * time.Second}
	f := NewFence(Config{Timings: timings, Host: "ctl-0", Nonce: "n"}, false)
	var now time.Duration
	f.Step(now, Assign{Shards: 1})
	waitAfter := func(answer Listed) time.Duration {
		answeredAt := now
		for out := f.Step(now, answer); !out.List; out = f.Step(now, Tick{}) {
			now = out.WakeAt
		}
		return now - answeredAt
	}

	forbidden := Listed{Failed: true, Forbidden: true}
	for range 10 {
		waitAfter(forbidden)
	}
	if wait := waitAfter(forbidden); wait != timings.LeaseDuration/2 {
		t.Errorf("a list that stays forbidden is tried again after %s, want half a lease duration", wait)
	}
	if wait := waitAfter(Listed{Failed: true}); wait > timings.RetryPeriod {
		t.Errorf("a list that then times out is tried again after %s, want a retry period at most", wait)
	}
}
