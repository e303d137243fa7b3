package caches

import (
	"context"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// PollPeriod is the time between two looks at a tap by someone who waits for it.
	PollPeriod = 20 * time.Millisecond
	// StoreTime is ample for an informer to put what it has read into its store.
	StoreTime = 100 * time.Millisecond
	// echoTime is ample for a watch that does not lag to bring the event of a write.
	echoTime = 200 * time.Millisecond
)

// Marks is what a new owner must wait for. It is stored as JSON.
type Marks struct {
	// Versions has, for the ID of each scope, the version that its informers must have read.
	Versions map[string]uint64 `json:"versions,omitempty"`
	// WaitMillis is a time to wait in any case, for changes that the versions may not cover.
	WaitMillis int64 `json:"waitMillis,omitempty"`
}

// ParseMarks reads what [Marks.String] wrote.
func ParseMarks(text string) (marks Marks, valid bool) {
	if json.Unmarshal([]byte(text), &marks) != nil {
		return Marks{}, false
	}
	return marks, true
}

func (m Marks) String() string {
	text, _ := json.Marshal(m) // Strings and numbers cannot fail.
	return string(text)
}

// With returns marks that wait for both.
func (m Marks) With(other Marks) Marks {
	versions := map[string]uint64{}
	maps.Copy(versions, m.Versions)
	for id, version := range other.Versions {
		versions[id] = max(versions[id], version)
	}
	return Marks{versions, max(m.WaitMillis, other.WaitMillis)}
}

// Marks returns the marks that cover the writes which have ended. Where a write gave no mark, it waits a
// moment for that write's event. Failing that, the marks ask for what is left of the blind wait,
// which is how long a change is taken to need to reach every informer.
func (t *Tap) Marks(ctx context.Context, blindWait time.Duration) (marks Marks) {
	if !t.Following() {
		return Marks{WaitMillis: blindWait.Milliseconds()}
	}
	asked := time.Now()
	// The last result stands if the time runs out.
	_ = wait.PollUntilContextTimeout(ctx, PollPeriod, echoTime, true, func(context.Context) (bool, error) {
		marks = t.marks(asked, blindWait)
		return marks.WaitMillis == 0, nil
	})
	return marks
}

func (t *Tap) marks(asked time.Time, blindWait time.Duration) Marks {
	t.mu.Lock()
	defer t.mu.Unlock()
	marks := Marks{Versions: map[string]uint64{}}
	for id, s := range t.scopes {
		if s.mark > 0 {
			marks.Versions[id] = s.mark
		}
		unseen := s.lastUnseenWrite(asked)
		if slices.ContainsFunc(s.feeds, func(f *feed) bool { return f.unreadable }) {
			unseen = time.Now()
		}
		marks.WaitMillis = max(marks.WaitMillis, time.Until(unseen.Add(blindWait)).Milliseconds())
	}
	return marks
}

// Behind names the scopes whose informers have not reached their marks. It passes over the scopes that this process does not watch.
func (t *Tap) Behind(marks Marks) (names []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, version := range marks.Versions {
		if s := t.scopes[id]; s != nil && !s.reached(version) {
			names = append(names, s.name)
		}
	}
	slices.Sort(names)
	return names
}

// Watched returns, for the ID of each scope that has a running informer, the address at which to list it.
func (t *Tap) Watched() map[string]url.URL {
	t.mu.Lock()
	defer t.mu.Unlock()
	lists := map[string]url.URL{}
	for id, s := range t.scopes {
		if slices.ContainsFunc(s.feeds, (*feed).running) {
			lists[id] = s.list
		}
	}
	return lists
}
