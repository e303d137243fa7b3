package caches

import (
	"bytes"
	"io"
	"math"
	"net/http"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/everyshard/everyshard/internal/injected/machine"
)

// writeMemory is how long a write that gave no mark is remembered. No wait is that long.
const writeMemory = time.Minute

// write is a request that may change a scope. The tap's mutex guards it.
//
// Most answers give the version of the change, which is a mark. The answer to a deletion does not. Nor can
// the version be a mark if the object has not ended up in the scope: the scope's watches get an
// event only if the object was there before. Such a write counts once this process sees its event.
type write struct {
	target
	method string
	// endedAt is zero while the request is under way.
	endedAt time.Time
	// version is the resource version of the write's event, or 0 if that is not known.
	version uint64
}

func (t transport) write(request *http.Request, target target) (*http.Response, error) {
	w := &write{target: target, method: request.Method, version: math.MaxUint64}
	scopes := t.tap.begin(w)
	response, err := t.next.RoundTrip(request)
	if len(scopes) == 0 {
		return response, err
	}

	var object metav1.ObjectMeta
	refused := err == nil && response.StatusCode/100 == 4
	if err == nil && response.StatusCode/100 == 2 {
		var body []byte
		body, err = io.ReadAll(response.Body)
		response.Body.Close()
		response.Body = io.NopCloser(bytes.NewReader(body))
		object, _ = encodingOf(response).metadata(body) // An answer that cannot be read gives no mark.
	}
	t.tap.end(w, scopes, object, refused || request.URL.Query().Has("dryRun"))
	if err != nil {
		return nil, err
	}
	return response, nil
}

// begin notes a write before it is sent, since its event can come before its answer.
func (t *Tap) begin(w *write) (scopes []*scope) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.scopes {
		if s.resource == w.resource && s.mayHold(w.namespace, w.name) {
			s.writes, scopes = append(s.writes, w), append(scopes, s)
		}
	}
	return scopes
}

// end takes the object of a write's answer, which has no name if the answer held none.
func (t *Tap) end(w *write, scopes []*scope, object metav1.ObjectMeta, withoutEffect bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	w.endedAt = time.Now()
	// The write that removes the last finalizer deletes the object, and is answered with its old version.
	gone := len(object.Finalizers) == 0 && ptr.Deref(object.DeletionGracePeriodSeconds, 0) == 0 && (object.DeletionTimestamp != nil || w.method == http.MethodDelete)
	if object.Name != "" && !gone {
		w.version = machine.ParseVersion(object.ResourceVersion)
	}
	keepsLabels := w.method == http.MethodPost || w.method == http.MethodDelete || w.subresource == "status"

	for _, s := range scopes {
		settled := withoutEffect
		switch {
		case withoutEffect || object.Name == "":
		case !s.mayHold(object.Namespace, object.Name):
			settled = true
		case !s.labels.Matches(labels.Set(object.Labels)):
			settled = keepsLabels
		case !gone && !s.selectsByContent():
			s.mark, settled = max(s.mark, w.version), true
		}
		s.writes = slices.DeleteFunc(s.writes, func(other *write) bool {
			return other == w && settled || !other.endedAt.IsZero() && w.endedAt.Sub(other.endedAt) > writeMemory
		})
	}
}

// sawDeletion follows the event of an object that has left the scope. The mark covers that event.
func (s *scope) sawDeletion(object metav1.ObjectMeta) {
	s.writes = slices.DeleteFunc(s.writes, func(w *write) bool { return w.name == object.Name && w.namespace == object.Namespace })
}

// lastUnseenWrite returns when the latest write ended, among those that ended before a time and
// that the mark may not cover. It is the zero time if there is none.
func (s *scope) lastUnseenWrite(before time.Time) (last time.Time) {
	// An informer that has read past a version, and seen no change, shows that the write made none in the scope.
	covered := s.mark
	for _, f := range s.feeds {
		covered = max(covered, f.position)
	}
	for _, w := range s.writes {
		if w.version > covered && w.endedAt.After(last) && !w.endedAt.After(before) {
			last = w.endedAt
		}
	}
	return last
}
