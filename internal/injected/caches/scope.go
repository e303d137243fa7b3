package caches

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
)

// reconnectTime is twice the longest that client-go leaves between two watches of a running informer.
const reconnectTime = 2 * time.Minute

// scope is the objects that one watch selects. The tap's mutex guards it.
type scope struct {
	// name is for the log, and id is its digest, which stands for the scope in [Marks].
	name, id            string
	resource, namespace string
	labels              labels.Selector
	fields              fields.Selector
	list                url.URL

	// feeds has an entry for each informer that watches the scope.
	feeds []*feed
	mark  uint64
	// writes are under way, or have ended and given no mark. They are in the order in which they were sent.
	writes []*write
}

func newScope(t target, query url.Values) (_ *scope, valid bool) {
	byLabel, labelErr := labels.Parse(query.Get("labelSelector"))
	byField, fieldErr := fields.ParseSelector(query.Get("fieldSelector"))
	if labelErr != nil || fieldErr != nil {
		return nil, false
	}
	name := t.resource
	if t.namespace != "" {
		name += " in namespace " + t.namespace
	}
	if selectors := strings.Trim(byLabel.String()+","+byField.String(), ","); selectors != "" {
		name += " with " + selectors
	}
	digest := sha256.Sum256([]byte(name))
	return &scope{name: name, id: hex.EncodeToString(digest[:6]), resource: t.resource, namespace: t.namespace, labels: byLabel, fields: byField}, true
}

// mayHold reports whether an object with that name can be in the scope. An empty name is one that is not known yet.
func (s *scope) mayHold(namespace, name string) bool {
	known := map[string]string{"metadata.namespace": namespace, "metadata.name": name}
	return (s.namespace == "" || s.namespace == namespace) && !slices.ContainsFunc(s.fields.Requirements(), func(r fields.Requirement) bool {
		return known[r.Field] != "" && (known[r.Field] == r.Value) == (r.Operator == "!=")
	})
}

// selectsByContent reports whether the scope depends on a field outside the metadata, which the tap does not read.
func (s *scope) selectsByContent() bool {
	return slices.ContainsFunc(s.fields.Requirements(), func(r fields.Requirement) bool { return !strings.HasPrefix(r.Field, "metadata.") })
}

// reached reports whether all of the scope's running informers have read up to a version.
func (s *scope) reached(version uint64) bool {
	return !slices.ContainsFunc(s.feeds, func(f *feed) bool { return f.running() && (f.position < version || time.Now().Before(f.storedAt)) })
}

// forgetStopped drops the informers that have stopped, and the scopes that have none left. It is called
// only as a watch begins: at shutdown the informers stop first, and their marks are still needed. mu is held.
func (t *Tap) forgetStopped() {
	maps.DeleteFunc(t.scopes, func(_ string, s *scope) bool {
		s.feeds = slices.DeleteFunc(s.feeds, func(f *feed) bool { return !f.running() })
		return len(s.feeds) == 0
	})
}
