package argocd

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

type stopKey struct{}

// Stoppable returns a context for the controller's command. An [Owner] that runs under it
// takes over SIGTERM, and ends the context once it has drained.
func Stoppable(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := context.WithCancel(ctx)
	return context.WithValue(ctx, stopKey{}, stop), stop
}

// untilSignal returns a context that ends first, and a function that ends the controller's.
func untilSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	stopController, stoppable := ctx.Value(stopKey{}).(context.CancelFunc)
	if !stoppable {
		return context.WithCancel(ctx)
	}
	// Argo CD's own handler would stop the caches under the running steps, and exit at once.
	signal.Reset(os.Interrupt, syscall.SIGTERM)
	ctx, stopWaiting := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	return ctx, func() {
		stopController()
		stopWaiting()
	}
}
