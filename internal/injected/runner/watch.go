package runner

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	// watchLifetime bounds how long a connection that died in silence goes unnoticed.
	watchLifetime   = 10 * time.Minute
	firstWatchRetry = 50 * time.Millisecond
	// forbiddenRetries is how many retry periods pass between tries of a watch that stays
	// forbidden: a minute by default. Most fleets may never read their StatefulSet.
	forbiddenRetries = 6
)

// fromCache starts a watch with the state in the server's cache, so the watch needs no list and
// cannot start out expired. With no resource version it would first wait for that
// cache to catch up, and fail after three seconds where etcd reports no progress.
const fromCache = "0"

// selectOne selects one object, which satisfies a Role that is limited to that name.
func selectOne(name string) metav1.ListOptions {
	return metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String(), ResourceVersion: fromCache}
}

// keepWatching calls watchOnce again whenever it returns, until the context ends.
// While watches end early, the wait doubles up to the retry period. A forbidden watch
// is retried as quickly at first, since an API server that is starting forbids everything.
//
// client-go's RetryWatcher cannot start from the cache, gives up for good when it is forbidden, and
// has no back-off. Its Reflector needs permission to list, and hides where a watch skipped changes.
func keepWatching(ctx context.Context, period time.Duration, watchOnce func(context.Context) error) {
	var pause time.Duration
	for ctx.Err() == nil {
		began := time.Now()
		lifetime, cancel := context.WithTimeout(ctx, wait.Jitter(watchLifetime, 0.2))
		err := watchOnce(lifetime)
		cancel()

		longest := period
		if apierrors.IsForbidden(err) {
			longest *= forbiddenRetries
		}
		if pause = min(max(2*pause, firstWatchRetry), longest); time.Since(began) > period {
			pause = 0
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait.Jitter(pause, 0.1)):
		}
	}
}

// consume handles a watch's events until it ends.
func consume(ctx context.Context, w watch.Interface, handle func(watch.Event)) error {
	defer w.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case event, open := <-w.ResultChan():
			if !open {
				return nil
			}
			if event.Type == watch.Error {
				return apierrors.FromObject(event.Object)
			}
			handle(event)
		}
	}
}
