package member

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/everyshard/everyshard/internal/injected/caches"
	"github.com/everyshard/everyshard/internal/injected/gate"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

const retryPeriod = 10 * time.Second

// oneEvent answers a watch with an event of that version.
type oneEvent int

func (version oneEvent) RoundTrip(*http.Request) (*http.Response, error) {
	event := fmt.Sprintf(`{"type":"MODIFIED","object":{"metadata":{"name":"a","resourceVersion":"%d"}}}`+"\n", version)
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(event))}, nil
}

// tapAt returns a tap whose one informer has read up to a version.
func tapAt(t *testing.T, version int) *caches.Tap {
	tap, config := new(caches.Tap), &rest.Config{Host: "http://server"}
	tap.Follow(config)
	response, err := (&http.Client{Transport: config.WrapTransport(oneEvent(version))}).Get("http://server/api/v1/pods?watch=true&resourceVersion=1")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if _, err := io.ReadAll(response.Body); err != nil {
		t.Fatal(err)
	}
	return tap
}

func TestAGainedUnitWaitsForItsLastOwnersWrites(t *testing.T) {
	const gainedAt = time.Minute
	marks := tapAt(t, 7).Marks(t.Context(), 0).String()
	for name, test := range map[string]struct {
		tap      *caches.Tap
		releases []release
		wait     time.Duration
		gaveUp   []string
	}{
		"nobody released it":                {tap: tapAt(t, 6)},
		"the informer has caught up":        {tapAt(t, 7), []release{{marks, gainedAt, false}}, storeTime, nil},
		"it never does":                     {tapAt(t, 6), []release{{marks, gainedAt, false}}, retryPeriod, []string{"pods"}},
		"the release is past the bound":     {tapAt(t, 6), []release{{marks, gainedAt - retryPeriod, false}}, 0, []string{"pods"}},
		"the last owner watched nothing":    {new(caches.Tap), []release{{"{}", gainedAt, false}}, 0, nil},
		"it published no marks":             {tapAt(t, 7), []release{{"", gainedAt - time.Second, false}}, 4 * time.Second, nil},
		"it did so before this pod's start": {tapAt(t, 7), []release{{"", gainedAt, true}}, 0, nil},
		"this pod cannot follow":            {new(caches.Tap), []release{{marks, gainedAt, false}}, retryPeriod / 2, nil},
		"the marks ask for too long":        {tapAt(t, 7), []release{{`{"waitMillis":9000000000000000000}`, gainedAt, false}}, retryPeriod, nil},
	} {
		var gaveUp []string
		c := catchUp[string]{
			tap: test.tap, retryPeriod: retryPeriod,
			releases: func(string) []release { return test.releases }, gaveUp: func(_ time.Duration, scopes []string) { gaveUp = append(gaveUp, scopes...) },
		}
		now, grant := gainedAt, gate.Grant[string]{Active: []string{"unit"}, AdmitUntil: never}
		for granted := c.holdBack(now, grant); len(granted.Active) == 0; granted = c.holdBack(now, grant) {
			if now = c.wakeAt(); granted.AdmitUntil != 0 || now == never {
				t.Fatalf("%s: reconciles start before the first bucket is granted, or it never is", name)
			}
		}
		if now-gainedAt != test.wait || !cmp.Equal(gaveUp, test.gaveUp) || len(c.holdBack(now+time.Second, grant).Active) == 0 {
			t.Errorf("%s: waited %s and gave up on %q, want %s and %q", name, now-gainedAt, gaveUp, test.wait, test.gaveUp)
		}
	}
}

func TestAReleasePassesOnWhatThePodCannotVouchFor(t *testing.T) {
	inherited := tapAt(t, 9).Marks(t.Context(), 0)
	c := catchUp[string]{tap: tapAt(t, 7), retryPeriod: retryPeriod, releases: func(string) []release { return []release{{marks: inherited.String()}} }}
	got, _ := caches.ParseMarks(c.marksFor(time.Second, "unit")(t.Context()))
	if diff := cmp.Diff(caches.Marks{Versions: inherited.Versions, WaitMillis: 4000}, got); diff != "" {
		t.Errorf("a second after its start (-want +got):\n%s", diff)
	}
}

func TestReleasesAreReadFromTheRecord(t *testing.T) {
	// lease has this pod, 0, and its peer, 1. Pod 2 is unpatched.
	lease := func(replicas int, peerBeat uint64, holderOfOne int, note string) leaseObject {
		count := ordinal.Count{Source: ordinal.StatefulSet, Range: ordinal.Range{End: replicas}}
		record := &ordinal.Record{
			Names: ordinal.Names{Buckets: 3}, Holders: []int{0, holderOfOne, ordinal.Nobody},
			Members: []ordinal.Member{{State: ordinal.Running, Count: count}, {Ordinal: 1, Nonce: "theirs", Beat: peerBeat, Count: count}},
		}
		object := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"everyshard/marks": note}}}
		return leaseObject{object: object, snapshot: ordinal.Snapshot{Record: record}}
	}
	const old = "old.3 {}"
	blind := []release{{seenAt: time.Minute}}
	for name, test := range map[string]struct {
		next leaseObject
		want []release
	}{
		"a heartbeat":                {lease(3, 2, 1, old), nil},
		"a release":                  {lease(3, 2, ordinal.Nobody, `theirs.9 {"waitMillis":1}`), []release{{`{"waitMillis":1}`, time.Minute, false}}},
		"a release without marks":    {lease(3, 2, ordinal.Nobody, old), blind},
		"this pod's own":             {lease(3, 1, 1, "mine.9 {}"), nil},
		"a dead pod's bucket":        {lease(3, 1, 0, old), nil},
		"an unpatched pod's removal": {lease(2, 1, 1, old), blind},
	} {
		log := releaseLog{pod: ordinal.Config{Nonce: "mine", Timings: ordinal.Timings{LeaseDuration: ordinal.Duration(time.Minute)}}}
		if log.see(0, lease(3, 1, 1, old)); !slices.Equal(log.recent, []release{{"{}", 0, true}}) {
			t.Errorf("the first record gave %v", log.recent)
		}
		if log.see(time.Minute, test.next); !slices.Equal(log.recent, test.want) {
			t.Errorf("%s: got %v, want %v", name, log.recent, test.want)
		}
	}
}
