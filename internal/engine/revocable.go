package engine

import (
	"context"
	"sync/atomic"
)

// revocable is the context of one reconcile. It behaves as one from
// context.WithCancelCause, which it makes only when somebody waits on it or
// revokes it: in a sharded controller most reconciles return at once, and making
// it would be most of what the guard costs them.
//
// It does not end when the reconcile returns, for stock's never does and
// reconcilers hand it to goroutines. Stock's has no Done channel, so nothing leaks.
type revocable struct {
	context.Context
	made atomic.Pointer[cancellable]
}

type cancellable struct {
	context.Context
	cancel context.CancelCauseFunc
}

func (c *revocable) Done() <-chan struct{} { return c.ensure().Done() }
func (c *revocable) Err() error            { return c.current().Err() }
func (c *revocable) Value(key any) any     { return c.current().Value(key) }

func (c *revocable) revoke(cause error) { c.ensure().cancel(cause) }

func (c *revocable) current() context.Context {
	if made := c.made.Load(); made != nil {
		return made.Context
	}
	return c.Context
}

func (c *revocable) ensure() *cancellable {
	if made := c.made.Load(); made != nil {
		return made
	}
	ctx, cancel := context.WithCancelCause(c.Context)
	if !c.made.CompareAndSwap(nil, &cancellable{ctx, cancel}) {
		cancel(nil)
	}
	return c.made.Load()
}
