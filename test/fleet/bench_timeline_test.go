package fleet_test

import (
	"flag"
	"os"
	"testing"
	"time"

	"github.com/everyshard/everyshard/test/internal/fleet"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/probe"
	"github.com/everyshard/everyshard/test/internal/rig"
	"github.com/everyshard/everyshard/test/internal/timeline"
)

var timelinePath = flag.String("timeline", "", "the `file` to which BenchmarkTimeline writes its SVG picture")

// BenchmarkTimeline takes stock and a patched fleet with no configuration through the same script.
func BenchmarkTimeline(b *testing.B) {
	const scaleAt, rollOutAt = 6 * time.Second, 14 * time.Second
	chart := timeline.Chart{
		Title:  "Which pod reconciled each of 8 buckets",
		Length: 45 * time.Second,
		Marks:  []timeline.Mark{{At: 0, Label: "3 replicas"}, {At: scaleAt, Label: "scale to 5"}, {At: rollOutAt, Label: "rolling update"}},
		Panels: []timeline.Panel{{Title: "Unpatched knative.dev/pkg"}, {Title: "Patched by everyshard, no configuration"}},
	}
	record := func(panel *timeline.Panel) func(*fleet.Fleet) fleet.Figures {
		return func(f *fleet.Fleet) fleet.Figures {
			settle(f)
			start := time.Now()
			time.Sleep(scaleAt)
			f.Scale(5)
			time.Sleep(time.Until(start.Add(rollOutAt)))
			f.RollOut(rig.Restarted)
			time.Sleep(time.Until(start.Add(chart.Length + time.Second)))
			panel.Rows = make([]timeline.Row, f.Buckets)
			for _, r := range f.Journal.Reconciles(journal.Ever) {
				panel.Rows[f.BucketOf[r.Key]].Add(f.Ordinal(r.Process), max(0, r.Start.Sub(start)), min(chart.Length, r.End.Sub(start)))
			}
			return fleet.Figures{"%-of-time-owned": 100 * panel.Owned(chart.Length)}
		}
	}
	s := fleet.Spec{Unproxied: true, Buckets: 8, Replicas: 3, KeysPerBucket: 1, Probe: probe.Settings{Duration: 100 * time.Millisecond}, Edit: rig.WithMinReadySeconds(3)}
	fleet.RunTogether(b, 0, append(
		across("ScaleAndRollOut", s, record(&chart.Panels[0]), stockStatefulSet),
		across("ScaleAndRollOut", s, record(&chart.Panels[1]), ours(fleet.Inferred))...)...)
	if *timelinePath != "" && !b.Failed() {
		if err := os.WriteFile(*timelinePath, chart.SVG(), 0o644); err != nil {
			b.Fatal(err)
		}
	}
}
