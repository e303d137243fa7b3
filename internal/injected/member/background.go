package member

import (
	"context"
	"math/rand/v2"
	"strconv"
	"sync"
)

// background is the goroutines that a loop has started.
type background struct {
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// newBackground also returns their context. It derives from no controller's, because
// the heartbeat must outlive those.
func newBackground() (context.Context, *background) {
	ctx, cancel := context.WithCancel(context.Background())
	return ctx, &background{cancel: cancel}
}

func (b *background) spawn(work func()) {
	b.running.Add(1)
	go func() {
		defer b.running.Done()
		work()
	}()
}

func (b *background) end() {
	b.cancel()
	b.running.Wait()
}

func send[T any](ctx context.Context, to chan<- T, value T) {
	select {
	case to <- value:
	case <-ctx.Done():
	}
}

func newNonce() string { return strconv.FormatUint(rand.Uint64(), 36) }
