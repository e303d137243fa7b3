package fleet

import (
	"flag"
	"os"
	"testing"
	"time"

	"github.com/everyshard/everyshard/test/fleet/internal/probe"
	"github.com/everyshard/everyshard/test/fleet/internal/timeline"
)

var timelinePath = flag.String("timeline", "", "the `file` to which BenchmarkTimeline writes its SVG picture")

// BenchmarkTimeline takes stock and a patched fleet with no configuration through the same script.
func BenchmarkTimeline(b *testing.B) {
	const scaleAt, rollOutAt = 6 * time.Second, 14 * time.Second
	chart := timeline.Chart{
		Title:  "Which pod reconciled each of 8 buckets",
		Length: 45 * time.Second,
		Marks:  []timeline.Mark{{At: 0, Label: "3 replicas"}, {At: scaleAt, Label: "scale to 5"}, {At: rollOutAt, Label: "rolling update"}},
		Panels: []timeline.Panel{{Title: "Stock knative.dev/pkg"}, {Title: "Patched by everyshard, no configuration"}},
	}
	record := func(panel *timeline.Panel) func(*fleet) figures {
		return func(f *fleet) figures {
			f.settle()
			start := time.Now()
			time.Sleep(scaleAt)
			f.scale(5)
			time.Sleep(time.Until(start.Add(rollOutAt)))
			f.rollOut(restarted)
			time.Sleep(time.Until(start.Add(chart.Length + time.Second)))
			panel.Rows = make([]timeline.Row, f.buckets)
			for _, r := range f.journal.Reconciles(ever) {
				panel.Rows[f.bucketOf[r.Key]].Add(ordinalOf(r.Process), max(0, r.Start.Sub(start)), min(chart.Length, r.End.Sub(start)))
			}
			return figures{"%-of-time-owned": 100 * panel.Owned(chart.Length)}
		}
	}
	s := spec{buckets: 8, replicas: 3, keysPerBucket: 1, probe: probe.Settings{Duration: 100 * time.Millisecond}, edit: withMinReadySeconds(3)}
	runTogether(b, 0, append(
		across("ScaleAndRollOut", s, record(&chart.Panels[0]), stockOrdinal),
		across("ScaleAndRollOut", s, record(&chart.Panels[1]), ours(inferred))...)...)
	if *timelinePath != "" && !b.Failed() {
		if err := os.WriteFile(*timelinePath, chart.SVG(), 0o644); err != nil {
			b.Fatal(err)
		}
	}
}
