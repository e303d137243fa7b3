package handover

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/rest"

	"github.com/everyshard/everyshard/internal/injected/caches"
	"github.com/everyshard/everyshard/internal/injected/machine"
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
		releases []Release
		wait     time.Duration
		gaveUp   []string
	}{
		"nobody released it":                {tap: tapAt(t, 6)},
		"the informer has caught up":        {tapAt(t, 7), []Release{{marks, gainedAt, false}}, caches.StoreTime, nil},
		"it never does":                     {tapAt(t, 6), []Release{{marks, gainedAt, false}}, retryPeriod, []string{"pods"}},
		"the release is past the bound":     {tapAt(t, 6), []Release{{marks, gainedAt - retryPeriod, false}}, 0, []string{"pods"}},
		"the last owner watched nothing":    {new(caches.Tap), []Release{{"{}", gainedAt, false}}, 0, nil},
		"it published no marks":             {tapAt(t, 7), []Release{{"", gainedAt - time.Second, false}}, 4 * time.Second, nil},
		"it did so before this pod's start": {tapAt(t, 7), []Release{{"", gainedAt, true}}, 0, nil},
		"this pod cannot follow":            {new(caches.Tap), []Release{{marks, gainedAt, false}}, retryPeriod / 2, nil},
		"the marks ask for too long":        {tapAt(t, 7), []Release{{`{"waitMillis":9000000000000000000}`, gainedAt, false}}, retryPeriod, nil},
	} {
		var gaveUp []string
		c := Waits[string]{
			Tap: test.tap, RetryPeriod: retryPeriod,
			Releases: func(string) []Release { return test.releases }, GaveUp: func(_ time.Duration, scopes []string) { gaveUp = append(gaveUp, scopes...) },
		}
		now, grant := gainedAt, machine.Grant[string]{Active: []string{"unit"}, AdmitUntil: machine.Never}
		for granted, again := c.HoldBack(now, grant); len(granted.Active) == 0; granted, again = c.HoldBack(now, grant) {
			if now = again; granted.AdmitUntil != 0 || now == machine.Never {
				t.Fatalf("%s: reconciles start before the first bucket is granted, or it never is", name)
			}
		}
		if later, _ := c.HoldBack(now+time.Second, grant); now-gainedAt != test.wait || !cmp.Equal(gaveUp, test.gaveUp) || len(later.Active) == 0 {
			t.Errorf("%s: waited %s and gave up on %q, want %s and %q", name, now-gainedAt, gaveUp, test.wait, test.gaveUp)
		}
	}
}

func TestAReleasePassesOnWhatThePodCannotVouchFor(t *testing.T) {
	own, inherited := tapAt(t, 7).Marks(t.Context(), 0), tapAt(t, 9).Marks(t.Context(), 0)
	for name, test := range map[string]struct {
		now     time.Duration
		crashed bool
		want    caches.Marks
	}{
		"a second after a clean start": {time.Second, false, inherited},
		"a second after a crash":       {time.Second, true, caches.Marks{Versions: inherited.Versions, WaitMillis: 4000}},
		"a retry period later":         {retryPeriod, true, own},
	} {
		w := Waits[string]{
			Tap: tapAt(t, 7), RetryPeriod: retryPeriod, HasUnknownPredecessor: func() bool { return test.crashed },
			Releases: func(string) []Release { return []Release{{Marks: inherited.String()}} },
		}
		got, _ := caches.ParseMarks(w.MarksFor(test.now, "unit")(t.Context()))
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
