// Package timeline draws who held each bucket over time, as SVG.
package timeline

import "time"

// seam is the longest pause between one pod's reconciles that still counts as holding the bucket.
const seam = 100 * time.Millisecond

// Chart is panels over one time axis.
type Chart struct {
	Title  string
	Length time.Duration
	Marks  []Mark
	Panels []Panel
}

// Mark is a labelled moment.
type Mark struct {
	At    time.Duration
	Label string
}

// Panel is one fleet, with a row per bucket.
type Panel struct {
	Title string
	Rows  []Row
}

// Row is the spans in which a bucket was held, in order of start.
type Row []Span

// Span is one pod holding a bucket.
type Span struct {
	Ordinal  int
	From, To time.Duration
}

// Add appends a reconcile, which must not start before the last one did. An empty one is left out.
func (r *Row) Add(ordinal int, from, to time.Duration) {
	if to <= from {
		return
	}
	if last := len(*r) - 1; last >= 0 && (*r)[last].Ordinal == ordinal && from-(*r)[last].To <= seam {
		(*r)[last].To = max((*r)[last].To, to)
		return
	}
	*r = append(*r, Span{ordinal, from, to})
}

// Owned is the share of all the buckets' time in which some pod held them.
func (p Panel) Owned(length time.Duration) float64 {
	var owned time.Duration
	for _, row := range p.Rows {
		var until time.Duration
		for _, span := range row {
			owned += max(0, span.To-max(span.From, until))
			until = max(until, span.To)
		}
	}
	return owned.Seconds() / length.Seconds() / float64(len(p.Rows))
}
