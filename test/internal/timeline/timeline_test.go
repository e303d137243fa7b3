package timeline

import (
	"encoding/xml"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestChart(t *testing.T) {
	const s = time.Second
	var row Row
	for _, span := range []Span{{0, 0, -s}, {0, 0, s}, {0, s + seam, 2 * s}, {0, 3 * s, 5 * s}, {1, 4 * s, 6 * s}} {
		row.Add(span.Ordinal, span.From, span.To)
	}
	if diff := cmp.Diff(Row{{0, 0, 2 * s}, {0, 3 * s, 5 * s}, {1, 4 * s, 6 * s}}, row); diff != "" {
		t.Error("row (-want +got):", diff)
	}
	chart := Chart{Title: "a < b", Length: 10 * s, Panels: []Panel{{Rows: []Row{row, nil}}}}
	if got := chart.Panels[0].Owned(chart.Length); got != 0.25 {
		t.Errorf("Owned() = %v, want 0.25", got)
	}
	var svg struct {
		Title string `xml:"title"`
	}
	if err := xml.Unmarshal(chart.SVG(), &svg); err != nil || svg.Title != chart.Title {
		t.Errorf("the SVG has the title %q, and parses with %v", svg.Title, err)
	}
}
