package conformance

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/everyshard/everyshard/test/conformance/kubelet"
	"github.com/everyshard/everyshard/test/internal/judge"
)

const linesKept = 10

// journal is what a fleet's processes have said. It is safe for concurrent use.
type journal struct {
	parse func(string) (Event, bool)

	mu      sync.Mutex
	objects []object
	index   map[string]int // of objects, by name
	latest  []string       // the last lines that were no events
	started bool           // whether any reconcile of an object has started
	ended   bool           // and whether any has ended
	misread error
}

type object struct {
	key        types.NamespacedName // its namespace is known only once it has been reconciled
	reconciles []judge.Reconcile
}

func newJournal(parse func(string) (Event, bool), names []string) *journal {
	j := &journal{parse: parse, index: map[string]int{}}
	for i, name := range names {
		j.objects = append(j.objects, object{key: types.NamespacedName{Name: name}})
		j.index[name] = i
	}
	return j
}

func (j *journal) read(p *kubelet.Process, line string) {
	event, isEvent := j.parse(line)
	j.mu.Lock()
	defer j.mu.Unlock()
	if !isEvent {
		j.latest = append(j.latest[max(0, len(j.latest)+1-linesKept):], fmt.Sprintf("  %s: %.500q", p.Pod, line))
		return
	}
	key, err := cache.ParseObjectName(event.Key)
	if err != nil || key.Name == "" || event.Time.IsZero() {
		j.misread = fmt.Errorf("the Controller's Parse gave the key %q and the time %v for the line %.500q: give a key like namespace/name, and the time in the line", event.Key, event.Time, line)
		return
	}
	i, ours := j.index[key.Name]
	if !ours {
		return
	}
	o := &j.objects[i]
	o.key = key.AsNamespacedName()
	if !event.Ended {
		j.started = true
		o.reconciles = append(o.reconciles, judge.Reconcile{Work: judge.Work{Key: o.key.String()}, Process: p, Start: event.Time, Running: true})
	} else if open := slices.IndexFunc(o.reconciles, func(r judge.Reconcile) bool { return r.Process == p && r.Running }); open >= 0 {
		j.ended = true
		o.reconciles[open].End, o.reconciles[open].Running = event.Time, false
	}
}

// usable tells a check that was set up wrongly from a controller that shards wrongly.
func (j *journal) usable() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case j.misread != nil:
		return j.misread
	case !j.started:
		return errors.New("no pod reconciled any object: see that the Controller's Write makes objects that the program watches, and that Parse knows its output")
	case !j.ended:
		return errors.New("no reconcile ever ended: see that the Controller's Parse reports the ends too")
	}
	return nil
}

func (j *journal) latestOutput() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return "The latest output:\n" + strings.Join(j.latest, "\n")
}

// ownership goes by the reconciles that started after since. An object that has had none ever is taken to be in namespace.
func (j *journal) ownership(namespace string, since time.Time) (keys []types.NamespacedName, all ownership) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, o := range j.objects {
		if len(o.reconciles) == 0 {
			o.key.Namespace = namespace
		}
		var owners []int
		for _, r := range o.reconciles {
			if r.Start.After(since) {
				ordinal, _ := strconv.Atoi(strings.TrimPrefix(r.Process.Pod, setName+"-")) // The StatefulSet controller names them.
				owners = append(owners, ordinal)
			}
		}
		slices.Sort(owners)
		keys, all = append(keys, o.key), append(all, owned{o.key.String(), slices.Compact(owners)})
	}
	return keys, all
}

// overlap returns, as a counter-example, a reconcile of one of the objects that started after
// since while another process was in one.
func (j *journal) overlap(objects []int, since time.Time) string {
	j.mu.Lock()
	defer j.mu.Unlock()
	var reconciles []judge.Reconcile
	for _, i := range objects {
		for _, r := range j.objects[i].reconciles {
			if r.Running {
				r.End = time.Now()
				if exit, exited := r.Process.Exit(); exited {
					r.End = exit.Time
				}
			}
			reconciles = append(reconciles, r)
		}
	}
	slices.SortFunc(reconciles, func(a, b judge.Reconcile) int { return a.Start.Compare(b.Start) })
	overlaps := slices.DeleteFunc(judge.Overlaps(reconciles), func(o judge.Overlap) bool { return o.Second.Start.Before(since) })
	if len(overlaps) == 0 {
		return ""
	}
	first, second := overlaps[0].First, overlaps[0].Second
	ends, starts := first.Process.Pod+" ends", second.Process.Pod+" starts"
	return fmt.Sprintf("two processes were reconciling one key at once, %s. The first was %s, for %v (-want +got):\n%s",
		count(len(overlaps), "time"), first.Key, min(first.End.Sub(second.Start), second.End.Sub(second.Start)),
		cmp.Diff([]string{ends, starts}, []string{starts, ends}))
}
