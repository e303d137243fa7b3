package proxy

import (
	"bytes"
	"net/http"
	"path"
	"slices"
	"sync"
	"time"
)

// IsInformerWatch matches every watch but those of [IsShardingWatch].
func IsInformerWatch(r *http.Request) bool { return isWatch(r) && !IsShardingWatch(r) }

func isWatch(r *http.Request) bool { return r.URL.Query().Get("watch") == "true" }

// IsWatchOf matches the watches of the given resources, such as "configmaps".
func IsWatchOf(resources ...string) func(*http.Request) bool {
	return func(r *http.Request) bool {
		return isWatch(r) && slices.Contains(resources, path.Base(r.URL.Path))
	}
}

// Lag makes some of every pod's watches late. Unlike a change of [Fault], a change of a
// pod's lag breaks no watch, after which an informer would list afresh.
type Lag struct {
	mu    sync.Mutex
	all   time.Duration
	byPod map[string]time.Duration
}

// Lag takes the place of any fault, for the pods that have yet to make a request. It begins at zero.
func (p *Proxy) Lag(match func(*http.Request) bool) *Lag {
	lag := &Lag{byPod: map[string]time.Duration{}}
	p.SetForNewPods(When(match, lag.fault))
	return lag
}

// Set gives the pods a lag, and all others none. With no pod named, all have it.
func (l *Lag) Set(lag time.Duration, pods ...string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.all, l.byPod = 0, map[string]time.Duration{}; len(pods) == 0 {
		l.all = lag
	}
	for _, pod := range pods {
		l.byPod[pod] = lag
	}
}

func (l *Lag) of(pod string) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return max(l.all, l.byPod[pod])
}

func (l *Lag) fault(w http.ResponseWriter, r *http.Request, server http.Handler) {
	// The API server ends a watch whose client is slow, so the queue is long.
	late := lateWriter{w, make(chan chunk, 1<<14)}
	delivered := make(chan struct{})
	go func() {
		defer close(delivered)
		for c := range late.chunks {
			select {
			case <-time.After(time.Until(c.written.Add(l.of(r.PathValue("pod"))))):
				_, _ = w.Write(c.data) // The pod may have hung up.
				_ = http.NewResponseController(w).Flush()
			case <-r.Context().Done():
			}
		}
	}()
	defer func() {
		close(late.chunks)
		<-delivered
	}()
	server.ServeHTTP(late, r)
}

type chunk struct {
	data    []byte
	written time.Time
}

type lateWriter struct {
	http.ResponseWriter
	chunks chan chunk
}

func (w lateWriter) WriteHeader(code int) {
	w.ResponseWriter.WriteHeader(code)
	_ = http.NewResponseController(w.ResponseWriter).Flush() // The pod may have hung up.
}

func (w lateWriter) Write(data []byte) (int, error) {
	w.chunks <- chunk{bytes.Clone(data), time.Now()}
	return len(data), nil
}
