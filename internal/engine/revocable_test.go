package engine

import (
	"context"
	"errors"
	"testing"
)

func TestRevocableActsAsACancellableContext(t *testing.T) {
	for _, childFirst := range []bool{true, false} {
		ctx := &revocable{Context: context.WithValue(context.Background(), engineKey{}, "kept")}
		if ctx.Err() != nil || ctx.Value(engineKey{}) != "kept" || ctx.made.Load() != nil {
			t.Fatal("an untouched context must be its parent, and cost nothing")
		}
		if !childFirst {
			ctx.revoke(errClaimLost)
		}
		child, cancel := context.WithCancel(ctx)
		ctx.revoke(errClaimLost)
		for _, c := range []context.Context{ctx, child} {
			<-c.Done()
			if !errors.Is(c.Err(), context.Canceled) || !errors.Is(context.Cause(c), errClaimLost) || c.Value(engineKey{}) != "kept" {
				t.Errorf("child first %t: error %v, cause %v, value %v", childFirst, c.Err(), context.Cause(c), c.Value(engineKey{}))
			}
		}
		cancel()
	}
}
