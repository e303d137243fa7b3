// Package planbuckets works out, with no cluster, which ordinal would own each bucket.
package planbuckets

import (
	"fmt"
	"strconv"

	"github.com/everyshard/everyshard/internal/cli/output"
	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/words"
	"github.com/everyshard/everyshard/internal/injected/knative/bucket"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

// MaxReplicas bounds the table of pods.
const MaxReplicas = 10_000

// Result is the placement in a patched fleet whose pods all run. Its JSON form is a compatibility promise.
type Result struct {
	Replicas int      `json:"replicas"`
	Buckets  []Bucket `json:"buckets"`
	Pods     []Pod    `json:"pods"`
	Stock    Stock    `json:"stock"`
	From     *From    `json:"from,omitempty"`
}

// Bucket is a bucket and the ordinal that owns it.
type Bucket struct {
	Index int `json:"index"`
	Owner int `json:"owner"`
	// State is Home or Loan.
	State report.State `json:"state"`
}

// Pod is an ordinal and its buckets.
type Pod struct {
	Ordinal int   `json:"ordinal"`
	Buckets []int `json:"buckets"`
}

// Stock is what goes wrong at the same counts without the patch.
type Stock struct {
	// Unowned are buckets.
	Unowned []int `json:"unowned"`
	// LeaseMode are the ordinals that have no home.
	LeaseMode []int `json:"leaseMode"`
}

// From is the change from another replica count.
type From struct {
	Replicas int    `json:"replicas"`
	Moves    []Move `json:"moves"`
}

// Move is a bucket that changes its owner.
type Move struct {
	Bucket int `json:"bucket"`
	From   int `json:"from"`
	To     int `json:"to"`
}

// New returns the result for the given counts. If fromReplicas is not nil, the result includes the moves.
func New(buckets, replicas int, fromReplicas *int) (*Result, error) {
	if buckets < 1 || buckets > bucket.Max {
		return nil, fmt.Errorf("--buckets is %d: give a number from 1 to %d", buckets, bucket.Max)
	}
	owners, err := place(buckets, replicas, "--replicas")
	if err != nil {
		return nil, err
	}
	r := &Result{Replicas: replicas, Stock: Stock{Unowned: span(replicas, buckets), LeaseMode: span(buckets, replicas)}}
	for ordinal := range replicas {
		r.Pods = append(r.Pods, Pod{Ordinal: ordinal, Buckets: []int{}})
	}
	for b, owner := range owners {
		state := report.Loan
		if owner == b {
			state = report.Home
		}
		r.Buckets = append(r.Buckets, Bucket{Index: b, Owner: owner, State: state})
		r.Pods[owner].Buckets = append(r.Pods[owner].Buckets, b)
	}
	if fromReplicas == nil {
		return r, nil
	}
	before, err := place(buckets, *fromReplicas, "--from-replicas")
	if err != nil {
		return nil, err
	}
	r.From = &From{Replicas: *fromReplicas, Moves: []Move{}}
	for b, owner := range owners {
		if before[b] != owner {
			r.From.Moves = append(r.From.Moves, Move{Bucket: b, From: before[b], To: owner})
		}
	}
	return r, nil
}

func place(buckets, replicas int, flag string) ([]int, error) {
	if replicas < 1 || replicas > MaxReplicas {
		return nil, fmt.Errorf("%s is %d: give a number from 1 to %d", flag, replicas, MaxReplicas)
	}
	ordinals := span(0, replicas)
	return ordinal.Place(buckets, ordinals, ordinals), nil
}

// span returns the numbers from start up to, and not including, end.
func span(start, end int) []int {
	numbers := []int{}
	for n := start; n < end; n++ {
		numbers = append(numbers, n)
	}
	return numbers
}

// Describe implements output.Result.
func (r *Result) Describe(page *output.Page) {
	var buckets [][]string
	for _, b := range r.Buckets {
		stock := "unowned"
		if b.Index < r.Replicas {
			stock = podName(b.Index)
		}
		buckets = append(buckets, []string{strconv.Itoa(b.Index), podName(b.Owner), b.State.Word(), stock})
	}
	page.Table([]string{"BUCKET", "OWNER", "STATE", "UNPATCHED"}, buckets)
	page.Gap()
	page.Table([]string{"POD", "BUCKETS"}, words.Each(r.Pods, func(p Pod) []string { return []string{podName(p.Ordinal), words.Commas(p.Buckets)} }))
	page.Gap()

	switch total := len(r.Buckets); {
	case total > r.Replicas:
		page.Linef("Unpatched pods leave %s unowned: about %d%% of keys are never reconciled.", ordinal.FormatBuckets(r.Stock.Unowned), 100*len(r.Stock.Unowned)/total)
	case total < r.Replicas:
		page.Linef("From %s up, unpatched pods fall back to Lease mode and reconcile every key a second time; patched pods stand by.", podName(total))
	default:
		page.Linef("Unpatched pods give every bucket the same owner.")
	}
	if r.From == nil {
		return
	}
	page.Gap()
	page.Linef("Scaling from %d to %d moves %d of %d buckets.", r.From.Replicas, r.Replicas, len(r.From.Moves), len(r.Buckets))
	moves := words.Each(r.From.Moves, func(m Move) []string { return []string{strconv.Itoa(m.Bucket), podName(m.From), podName(m.To)} })
	if len(moves) > 0 {
		page.Gap()
		page.Table([]string{"BUCKET", "FROM", "TO"}, moves)
	}
}

func podName(ordinal int) string { return "pod-" + strconv.Itoa(ordinal) }
