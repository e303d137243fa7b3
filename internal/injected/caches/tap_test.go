package caches

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// These tests invent the answers. Those of a real API server, and protobuf, are tested in the everyshard repository's test/caches.

type answer struct {
	contentType string
	body        io.Reader
}

func (a answer) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {a.contentType}}, Body: io.NopCloser(a.body)}, nil
}

// exchange sends a request through the tap, reads the answer, and returns what the caller got. The answer stays open until the test ends.
func exchange(tb testing.TB, tap *Tap, method, url string, a answer) (got []byte, body io.Closer) {
	config := &rest.Config{Host: "https://server/prefix"}
	tap.Follow(config)
	request, err := http.NewRequest(method, url, nil)
	if err != nil {
		tb.Fatal(err)
	}
	response, err := config.WrapTransport(a).RoundTrip(request)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { response.Body.Close() })
	if got, err = io.ReadAll(response.Body); err != nil {
		tb.Fatal(err)
	}
	return got, response.Body
}

const (
	pods      = "https://server/prefix/api/v1/pods?watch=true&"
	listEnded = `,"annotations":{"k8s.io/initial-events-end":"true"}`
)

func object(version int, more string) string {
	return fmt.Sprintf(`{"metadata":{"namespace":"ns","name":"a","resourceVersion":"%d"%s}}`, version, more)
}

func line(kind string, version int, more string) string {
	return `{"type":"` + kind + `","object":` + object(version, more) + "}\n"
}

func (t *Tap) watches(tb testing.TB, url string, lines ...string) io.Closer {
	_, body := exchange(tb, t, http.MethodGet, url, answer{body: iotest.OneByteReader(strings.NewReader(strings.Join(lines, "")))})
	return body
}

// position returns the highest version up to 99 that is not behind, in all scopes.
func (t *Tap) position() (version uint64) {
	for ; version < 99; version++ {
		for id := range t.scopes {
			if len(t.Behind(Marks{Versions: map[string]uint64{id: version + 1}})) > 0 {
				return version
			}
		}
	}
	return version
}

func (t *Tap) mark() (version uint64, certain bool) {
	marks := t.marks(time.Now(), time.Minute)
	for _, v := range marks.Versions {
		version = max(version, v)
	}
	return version, marks.WaitMillis == 0
}

func TestWatches(t *testing.T) {
	const ignored = 99
	for name, test := range map[string]struct {
		url            string
		lines          []string
		position, mark uint64
	}{
		"from a list":             {pods + "resourceVersion=5", nil, 5, 0},
		"events":                  {pods + "resourceVersion=5", []string{line("ADDED", 6, ""), line("DELETED", 8, "")}, 8, 8},
		"a bookmark is no change": {pods + "resourceVersion=5", []string{line("ADDED", 6, ""), line("BOOKMARK", 9, "")}, 9, 6},
		"an error":                {pods + "resourceVersion=5", []string{`{"type":"ERROR","object":{"metadata":{}}}` + "\n"}, 5, 0},
		"during a streamed list":  {pods + "sendInitialEvents=true&resourceVersion=3", []string{line("ADDED", 6, ""), line("BOOKMARK", 2, "")}, 0, 0},
		"after a streamed list":   {pods + "sendInitialEvents=true", []string{line("ADDED", 6, ""), line("BOOKMARK", 9, listEnded)}, 9, 0},
		"no informer's":           {pods + "resourceVersion=0", []string{line("ADDED", 6, "")}, ignored, 0},
		"another cluster's":       {"https://other/prefix/api/v1/pods?watch=true&resourceVersion=5", nil, ignored, 0},
		"Leases":                  {"https://server/prefix/apis/coordination.k8s.io/v1/leases?watch=true&resourceVersion=5", nil, ignored, 0},
	} {
		var tap Tap
		tap.watches(t, test.url, test.lines...)
		if mark, certain := tap.mark(); tap.position() != test.position || mark != test.mark || !certain {
			t.Errorf("%s: position %d and mark %d, certain: %t; want %d and %d", name, tap.position(), mark, certain, test.position, test.mark)
		}
	}
}

func TestTheSlowerOfTwoInformersCountsUntilItHasStopped(t *testing.T) {
	var tap Tap
	want := func(when string, position uint64) {
		t.Helper()
		if got := tap.position(); got != position {
			t.Errorf("%s: position %d, want %d", when, got, position)
		}
	}
	tap.watches(t, pods+"resourceVersion=20")
	tap.watches(t, pods+"resourceVersion=5").Close()
	want("between two watches", 5)
	tap.watches(t, pods+"resourceVersion=5", line("ADDED", 7, "")).Close()
	want("after the next", 7)
	relisted := tap.watches(t, pods+"resourceVersion=30")
	want("just after a new list", 0)
	relisted.Close()
	relisted.(*watchBody).feed.closedAt = time.Now().Add(-reconnectTime - time.Second)
	want("long after its last watch", 20)
}

func TestWrites(t *testing.T) {
	const (
		a       = "https://server/prefix/api/v1/namespaces/ns/pods/a"
		labeled = `,"labels":{"app":"x"}`
	)
	for name, test := range map[string]struct {
		selector, method, url, answer string
		mark                          uint64
		certain                       bool
	}{
		"an update":                  {"", "PUT", a, object(8, ""), 8, true},
		"of the status":              {"", "PATCH", a + "/status", object(8, ""), 8, true},
		"a dry run":                  {"", "DELETE", a + "?dryRun=All", `{"kind":"Status"}`, 0, true},
		"of another resource":        {"", "PUT", "https://server/prefix/apis/apps/v1/namespaces/ns/pods/a", object(8, ""), 0, true},
		"in the selector":            {"labelSelector=app", "PUT", a, object(8, labeled), 8, true},
		"a creation outside it":      {"labelSelector=app", "POST", "https://server/prefix/api/v1/namespaces/ns/pods", object(8, ""), 0, true},
		"an update that may leave":   {"labelSelector=app", "PUT", a, object(8, ""), 0, false},
		"of another name":            {"fieldSelector=metadata.name%3Db", "PUT", a, object(8, ""), 0, true},
		"under an unread field":      {"fieldSelector=spec.nodeName%3Db", "PUT", a, object(8, ""), 0, false},
		"a deletion":                 {"", "DELETE", a, `{"kind":"Status","metadata":{}}`, 0, false},
		"one that a finalizer holds": {"", "DELETE", a, object(8, `,"deletionTimestamp":"2026-01-01T00:00:00Z","finalizers":["f"]`), 8, true},
		"the last finalizer":         {"", "PUT", a, object(4, `,"deletionTimestamp":"2026-01-01T00:00:00Z"`), 0, false},
	} {
		var tap Tap
		tap.watches(t, pods+"resourceVersion=5&"+test.selector)
		got, _ := exchange(t, &tap, test.method, test.url, answer{body: strings.NewReader(test.answer)})
		if mark, certain := tap.mark(); mark != test.mark || certain != test.certain || string(got) != test.answer {
			t.Errorf("%s: mark %d, certain: %t, and the caller got %s", name, mark, certain, got)
		}
		tap.watches(t, pods+"resourceVersion=5&"+test.selector, line("DELETED", 9, ""))
		if mark, certain := tap.mark(); mark != 9 || !certain {
			t.Errorf("%s: after its event the mark is %d, certain: %t", name, mark, certain)
		}
	}
}

func TestAWatchThatCannotBeReadIsNeverVouchedFor(t *testing.T) {
	var tap Tap
	tap.watches(t, pods+"resourceVersion=5", "\xd9\xd9\xf7\n")
	if _, certain := tap.mark(); certain {
		t.Error("the marks ask for no wait")
	}
}

func TestVersionsThatAreNoNumbersCannotBeFollowed(t *testing.T) {
	var tap Tap
	tap.following.Store(true)
	if tap.watches(t, pods+"resourceVersion=5"); !tap.Following() {
		t.Error("a watch from a number is not followed")
	}
	if tap.watches(t, pods+"resourceVersion=abc"); tap.Following() {
		t.Error("a watch from a word is followed")
	}
}

func FuzzTheCallerGetsWhatTheServerSent(f *testing.F) {
	f.Add("/api/v1/pods", []byte(line("ADDED", 6, "")), false)
	f.Add("/apis/g/v1/namespaces/ns/pods/a/status", []byte("\x00\x00\x00\x04k8s\x00"), true)
	f.Fuzz(func(t *testing.T, path string, sent []byte, protobuf bool) {
		parseTarget(path)
		ParseMarks(string(sent))
		var tap Tap
		contentType := map[bool]string{true: "application/vnd.kubernetes.protobuf"}[protobuf]
		for _, request := range [][2]string{{"GET", pods + "resourceVersion=5"}, {"PUT", "https://server/prefix/api/v1/pods/a"}} {
			if got, _ := exchange(t, &tap, request[0], request[1], answer{contentType, bytes.NewReader(sent)}); !bytes.Equal(got, sent) {
				t.Errorf("%s: got %q", request[0], got)
			}
		}
	})
}

// BenchmarkEvent compares the tap's reading of a pod's event with the plain decoding of that pod.
func BenchmarkEvent(b *testing.B) {
	pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "a", ResourceVersion: "7", Labels: map[string]string{"app": "x"}}}
	pod.ManagedFields = []metav1.ManagedFieldsEntry{{FieldsV1: &metav1.FieldsV1{}}}
	if err := pod.ManagedFields[0].FieldsV1.UnmarshalJSON([]byte("{" + strings.Repeat(`"f:field":{},`, 200) + `".":{}}`)); err != nil {
		b.Fatal(err)
	}
	for range 20 {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "step", Image: "image", Args: strings.Fields(strings.Repeat("-argument ", 25))})
	}
	text, err := json.Marshal(pod)
	if err != nil {
		b.Fatal(err)
	}
	b.Run("tap", func(b *testing.B) {
		frame := fmt.Appendf(nil, `{"type":"MODIFIED","object":%s}`, text)
		b.SetBytes(int64(len(frame)))
		for range b.N {
			if e, err := (jsonEncoding{}).event(frame); err != nil || e.object.ResourceVersion != "7" {
				b.Fatal(e, err)
			}
		}
	})
	b.Run("decode", func(b *testing.B) {
		for range b.N {
			if err := json.Unmarshal(text, new(corev1.Pod)); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func TestAFirstListAfterARefusedStreamIsNoRelist(t *testing.T) {
	tap := new(Tap)
	tap.watches(t, pods+"sendInitialEvents=true").Close()
	tap.watches(t, pods+"resourceVersion=30").Close()
	if got := tap.position(); got != 30 {
		t.Errorf("after the first list, the position is %d, want 30", got)
	}
	tap.watches(t, pods+"sendInitialEvents=true").Close()
	tap.watches(t, pods+"resourceVersion=40")
	if got := tap.position(); got != 0 {
		t.Errorf("just after a second list, the position is %d, want none", got)
	}
}
