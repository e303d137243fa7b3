// Package caches tells a process when its informers have caught up with another's writes.
//
// A [Tap] reads along in the process's own requests, and makes none. For each scope that
// an informer watches, it knows a position: how far that informer has read. It also
// knows a mark: the newest change that this process has made there, or has seen. The old
// owner of some work publishes its [Marks], and the new owner waits for its positions to reach them.
package caches

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/rest"
)

// Tap follows the watches and writes of the clients that are made from its configs.
// The zero value follows none. It is safe for concurrent use.
type Tap struct {
	// unordered means that the tap has met a resource version that is no number.
	following, unordered atomic.Bool

	mu sync.Mutex
	// scopes is indexed by their IDs.
	scopes map[string]*scope
}

// Process is the tap of this process's informers.
var Process Tap

// Follow changes a config, so that the tap reads along in the clients that are made from it afterwards.
func (t *Tap) Follow(config *rest.Config) {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		// No client can be made from this config, and the attempt will say why.
		return
	}
	t.following.Store(true)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return transport{t, server, next} })
}

// Following reports whether the tap has been given a config, and can tell how far a watch has read.
func (t *Tap) Following() bool { return t.following.Load() && !t.unordered.Load() }

type transport struct {
	tap *Tap
	// server matters because a copy of the config can be aimed at another cluster, whose versions are unrelated.
	server *url.URL
	next   http.RoundTripper
}

// WrappedRoundTripper lets client-go find the connections underneath.
func (t transport) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	target, known := parseTarget(strings.TrimPrefix(request.URL.Path, strings.TrimSuffix(t.server.Path, "/")))
	switch {
	case !known || request.URL.Host != t.server.Host || target.resource == "leases.coordination.k8s.io":
		// Leases change all the time, and everyshard follows them for itself.
	case request.Method == http.MethodGet:
		if query := request.URL.Query(); query.Get("watch") == "true" && target.name == "" {
			return t.watch(request, target, query)
		}
	case target.subresource == "" || target.subresource == "status":
		return t.write(request, target)
	}
	return t.next.RoundTrip(request)
}

// target is what a request's path names. The API version is left out, since an object has one resource version in all of them.
type target struct{ resource, namespace, name, subresource string }

// parseTarget reads /api/VERSION/REST or /apis/GROUP/VERSION/REST, where REST is [namespaces/NAMESPACE/]RESOURCE[/NAME[/SUBRESOURCE]].
func parseTarget(path string) (_ target, known bool) {
	var group, namespace string
	switch parts := strings.Split(strings.Trim(path, "/"), "/"); {
	case len(parts) > 3 && parts[0] == "apis":
		group, parts = "."+parts[1], parts[1:]
		fallthrough
	case len(parts) > 2 && parts[0] == "api":
		if parts = parts[2:]; len(parts) > 2 && parts[0] == "namespaces" && parts[2] != "status" {
			namespace, parts = parts[1], parts[2:]
		}
		parts = slices.Concat(parts, []string{"", ""})
		return target{parts[0] + group, namespace, parts[1], parts[2]}, true
	}
	return target{}, false
}
