package conformance

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/judge"
)

// parse gives the journal the starts and ends of the reconciles of the fleet's own objects.
func (f *fleet) parse(line string) (journal.Event, bool) {
	event, isEvent := f.Parse(line)
	if !isEvent {
		return journal.Event{}, false
	}
	key, err := cache.ParseObjectName(event.Key)
	if err != nil || key.Name == "" || event.Time.IsZero() {
		f.misread.Store(new(fmt.Errorf("the Controller's Parse gave the key %q and the time %v for the line %.500q: give a key like namespace/name, and the time in the line", event.Key, event.Time, line)))
		return journal.Event{}, false
	}
	kind := journal.Started
	if event.Ended {
		kind = journal.Ended
	}
	return journal.Event{Kind: kind, Time: event.Time, Work: journal.Work{Key: key.AsNamespacedName().String()}}, slices.Contains(f.objects, key.Name)
}

// usable tells a check that was set up wrongly from a controller that shards wrongly.
func (f *fleet) usable() error {
	switch reconciles := f.Journal.Reconciles(journal.Ever); {
	case f.misread.Load() != nil:
		return *f.misread.Load()
	case len(reconciles) == 0:
		return errors.New("no pod reconciled any object: see that the Controller's Write makes objects that the program watches, and that Parse knows its output")
	case !slices.ContainsFunc(reconciles, func(r journal.Reconcile) bool { return !r.Running }):
		return errors.New("no reconcile ever ended: see that the Controller's Parse reports the ends too")
	}
	return nil
}

// ownership goes by the reconciles that started after since. An object that has had none ever is taken to be in the fleet's namespace.
func (f *fleet) ownership(since time.Time) (keys []types.NamespacedName, all ownership) {
	seen := map[string]types.NamespacedName{}
	for _, r := range f.Journal.Reconciles(journal.Ever) {
		key, _ := cache.ParseObjectName(r.Key) // parse has passed it.
		seen[key.Name] = key.AsNamespacedName()
	}
	owners := judge.Owners(f.Journal.Reconciles(since))
	for _, name := range f.objects {
		key, reconciled := seen[name]
		if !reconciled {
			key = types.NamespacedName{Namespace: f.site.Namespace, Name: name}
		}
		o := owned{item: key.String()}
		for _, pod := range owners[journal.Work{Key: o.item}] {
			o.owners = append(o.owners, f.OrdinalOf(pod))
		}
		slices.Sort(o.owners)
		keys, all = append(keys, key), append(all, o)
	}
	return keys, all
}

// overlap returns, as a counter-example, a reconcile of one of the keys that started after
// since while another process was in one.
func (f *fleet) overlap(keys map[string]bool, since time.Time) string {
	overlaps := slices.DeleteFunc(judge.Overlaps(f.Journal.Reconciles(journal.Ever)), func(o judge.Overlap) bool {
		return !keys[o.Second.Key] || o.Second.Start.Before(since)
	})
	if len(overlaps) == 0 {
		return ""
	}
	first, second := overlaps[0].First, overlaps[0].Second
	ends, starts := first.Process.Pod+" ends", second.Process.Pod+" starts"
	return fmt.Sprintf("two processes were reconciling one key at once, %s. The first was %s, for %v (-want +got):\n%s",
		count(len(overlaps), "time"), first.Key, min(first.End.Sub(second.Start), second.End.Sub(second.Start)),
		cmp.Diff([]string{ends, starts}, []string{starts, ends}))
}
