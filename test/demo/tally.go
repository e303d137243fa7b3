package main

import (
	"fmt"
	"io"
	"sync"
	"text/tabwriter"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/everyshard/everyshard/test/conformance/kubelet"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// tally is what one fleet's logs say.
type tally struct {
	workload rig.Workload

	mu       sync.Mutex
	ready    sets.Set[string]
	pods     map[string]sets.Set[string] // by key, the pods that have reconciled it
	lastLine string
}

func newTally(workload rig.Workload) *tally {
	return &tally{workload: workload, ready: sets.New[string](), pods: map[string]sets.Set[string]{}}
}

func (t *tally) read(p *kubelet.Process, line string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lastLine = line
	switch entry := rig.ParseLog(line); entry.Message {
	case rig.ReadyLine:
		t.ready.Insert(p.Pod)
	case "Reconcile ended":
		t.pods[entry.Key] = t.pods[entry.Key].Union(sets.New(p.Pod))
	}
}

func (t *tally) readyPods() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.ready)
}

func (t *tally) last() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.lastLine
}

// count is the number of reconciled keys whose pods match.
func (t *tally) count(match func(pods sets.Set[string]) bool) (n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, pods := range t.pods {
		if match(pods) {
			n++
		}
	}
	return n
}

func (t *tally) lost() int { return keys - t.count(func(sets.Set[string]) bool { return true }) }

func (t *tally) shared() int {
	return t.count(func(pods sets.Set[string]) bool { return len(pods) > 1 })
}

func (t *tally) onPod(ordinal int) int {
	return t.count(func(pods sets.Set[string]) bool { return pods.Has(t.workload.Pod(ordinal)) })
}

func printTable(w io.Writer, stock, patched *tally) error {
	fmt.Fprintf(w, "\n%d keys, %d buckets, %d replicas\n\n", keys, buckets, replicas)
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', tabwriter.AlignRight)
	row := func(name string, left, right int) { fmt.Fprintf(table, "%s\t%d\t%d\t\n", name, left, right) }
	fmt.Fprint(table, "\tstock\tpatched\t\n")
	for ordinal := range replicas {
		row("keys on "+stock.workload.Pod(ordinal), stock.onPod(ordinal), patched.onPod(ordinal))
	}
	row("keys on two pods", stock.shared(), patched.shared())
	row("keys lost", stock.lost(), patched.lost())
	return table.Flush()
}
