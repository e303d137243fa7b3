package ctrlruntime

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// gain is a bucket whose keys have yet to be queued in full.
type gain struct {
	// covered has the keys that have been queued or reconciled since. A second reconcile
	// would follow so soon that the informer might not yet have what the first one wrote.
	covered map[types.NamespacedName]bool
	begun   bool
}

// replayGains queues the keys of gained buckets until the context ends. Buckets that are gained together share one pass over the sources.
func (s *sharded) replayGains(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.gained:
		}
		s.mu.Lock()
		gains := map[string]*gain{}
		for bucket, t := range s.tenures {
			if t.gain != nil && !t.gain.begun {
				gains[bucket], t.gain.begun = t.gain, true
			}
		}
		sources := slices.Clone(s.sources)
		s.mu.Unlock()
		// A source whose informer cannot sync must not hold up the next gain.
		if len(gains) > 0 {
			go s.replayAll(ctx, sources, gains)
		}
	}
}

func (s *sharded) replayAll(ctx context.Context, sources []Source, gains map[string]*gain) {
	toBacklog := func(key types.NamespacedName, delayed bool) bool {
		bucket := s.bucketOf(key)
		s.mu.Lock()
		defer s.mu.Unlock()
		g := gains[bucket]
		wanted := g != nil && g == s.tenures[bucket].gain
		if wanted && !delayed && !g.covered[key] {
			g.covered[key] = true
			s.backlog.Add(bucket, key, request{key, lowPriority})
		}
		return wanted && delayed
	}
	var replays sync.WaitGroup
	replays.Add(len(sources))
	for _, source := range sources {
		go func() {
			defer replays.Done()
			s.replay(ctx, source, toBacklog)
		}()
	}
	replays.Wait()

	s.mu.Lock()
	defer s.mu.Unlock()
	for bucket, g := range gains {
		if t := s.tenures[bucket]; t.gain == g {
			t.gain = nil
		}
	}
}

func (s *sharded) replay(ctx context.Context, source Source, filter Filter) {
	for {
		err := source.Replay(ctx, filter)
		if err == nil || ctx.Err() != nil {
			return
		}
		wait := s.member.config.LeaseDuration
		s.member.config.Logger.Error(fmt.Sprintf("controller %q could not queue the keys of a bucket that it has gained; trying again in %s: %v", s.Name(), wait, err))
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
	}
}
