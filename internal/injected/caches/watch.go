package caches

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/watch"

	"github.com/everyshard/everyshard/internal/injected/machine"
)

// relistTime allows an informer to put a whole new list in its store.
const relistTime = time.Second

// feed is one informer's progress through a scope. The tap's mutex guards it.
type feed struct {
	// position is 0 during a streamed list, whose objects come in no order.
	position uint64
	// relisting means that the informer has thrown away its last position, and storedAt is when its new list will be in its store.
	relisting bool
	storedAt  time.Time
	// unreadable means that the watch has an encoding that the tap cannot read.
	unreadable bool

	// closedAt is set between two watches, and stopped if there will be no next one.
	closedAt time.Time
	stopped  bool
}

func (f *feed) closed() bool { return !f.closedAt.IsZero() }

func (f *feed) running() bool {
	return !f.closed() || !f.stopped && time.Since(f.closedAt) < reconnectTime
}

func (f *feed) advance(position uint64) {
	if f.position = position; f.relisting && position > 0 {
		f.relisting, f.storedAt = false, time.Now().Add(relistTime)
	}
}

// watch passes on a request for a watch. An informer's watch either streams a list first, or goes on from a version.
func (t transport) watch(request *http.Request, target target, query url.Values) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	from, streamsList := machine.ParseVersion(query.Get("resourceVersion")), query.Get("sendInitialEvents") == "true"
	if !machine.IsOrdered(query.Get("resourceVersion")) {
		t.tap.unordered.Store(true)
	}
	s, valid := newScope(target, query)
	if err != nil || response.StatusCode != http.StatusOK || !valid || from == 0 && !streamsList {
		return response, err
	}
	if streamsList {
		from = 0
	}
	s.list = *request.URL
	s.list.RawQuery = url.Values{"labelSelector": query["labelSelector"], "fieldSelector": query["fieldSelector"]}.Encode()
	body := &watchBody{ReadCloser: response.Body, ctx: request.Context(), tap: t.tap, encoding: encodingOf(response)}
	body.scope, body.feed = t.tap.open(s, from)
	response.Body = body
	return response, nil
}

// open starts a feed. If a feed of the scope has closed, the new one replaces it, as the same informer's next watch.
func (t *Tap) open(s *scope, from uint64) (*scope, *feed) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.forgetStopped(); t.scopes == nil {
		t.scopes = map[string]*scope{}
	}
	if known := t.scopes[s.id]; known != nil {
		s = known
	}
	t.scopes[s.id] = s

	next := &feed{}
	last := slices.IndexFunc(s.feeds, func(f *feed) bool { return f.closed() && f.position == from })
	if last < 0 {
		last = slices.IndexFunc(s.feeds, (*feed).closed)
	}
	if last >= 0 {
		// A feed with no position is a streamed list that failed, as all do on an old etcd. That alone is no relist.
		old := s.feeds[last]
		next.relisting = old.relisting || old.position > 0 && old.position != from
		s.feeds = slices.Delete(s.feeds, last, last+1)
	}
	next.advance(from)
	s.feeds = append(s.feeds, next)
	return s, next
}

// watchBody reads along with an informer.
type watchBody struct {
	io.ReadCloser
	ctx      context.Context
	tap      *Tap
	scope    *scope
	feed     *feed
	encoding encoding
	// partial is the start of an event whose end has yet to come.
	partial []byte
}

// Read counts the events as soon as they pass, since a reconcile may act on one before the next call.
func (b *watchBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.partial = append(b.partial, p[:n]...)
	for {
		frame, rest, whole := b.encoding.cut(b.partial, n)
		if !whole {
			return n, err
		}
		b.partial = rest
		b.note(b.encoding.event(frame))
	}
}

func (b *watchBody) note(e event, err error) {
	b.tap.mu.Lock()
	defer b.tap.mu.Unlock()
	switch version := machine.ParseVersion(e.object.ResourceVersion); {
	case err != nil:
		b.feed.unreadable = true
	case !machine.IsOrdered(e.object.ResourceVersion):
		b.tap.unordered.Store(true)
	case e.kind == watch.Error:
	case e.kind == watch.Bookmark:
		if b.feed.position > 0 || e.object.Annotations["k8s.io/initial-events-end"] == "true" {
			b.feed.advance(version)
		}
	case b.feed.position > 0:
		b.feed.advance(version)
		if b.scope.mark = max(b.scope.mark, version); e.kind == watch.Deleted {
			b.scope.sawDeletion(e.object)
		}
	}
}

func (b *watchBody) Close() error {
	b.tap.mu.Lock()
	if !b.feed.closed() {
		b.feed.closedAt, b.feed.stopped = time.Now(), errors.Is(b.ctx.Err(), context.Canceled)
	}
	b.tap.mu.Unlock()
	return b.ReadCloser.Close()
}
