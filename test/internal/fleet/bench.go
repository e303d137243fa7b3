package fleet

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/everyshard/everyshard/test/internal/images"
)

// Figures are a measurement's results by unit.
type Figures map[string]float64

// Measurement is one fleet, at Knative's default timings unless it has others, and what is measured on it.
type Measurement struct {
	Name    string
	Spec    Spec
	Measure func(*Fleet) Figures
}

// RunTogether makes the measurements at once, as they mostly wait, and reports each as a sub-benchmark.
func RunTogether(b *testing.B, stagger time.Duration, measurements ...Measurement) {
	plane.Get(b).RequireControllerManager(b)
	for _, m := range measurements {
		builder.Probe(b, cmp.Or(m.Spec.Image, images.Patched))
	}
	results := make([]Figures, len(measurements))
	var running sync.WaitGroup
	for i, m := range measurements {
		if i > 0 {
			time.Sleep(stagger)
		}
		running.Go(func() {
			tb := &sideline{TB: b, name: m.Name}
			defer tb.cleanUp()
			if m.Spec.Timings == nil {
				m.Spec.Timings = map[string]string{}
			}
			f := Prepare(tb, m.Spec).Launch()
			results[i] = m.Measure(f)
			results[i]["overlaps"] = float64(len(f.Overlaps()))
		})
	}
	running.Wait()
	for i, m := range measurements {
		b.Run(m.Name, func(b *testing.B) {
			b.ReportMetric(0, "ns/op") // Leaves it out.
			for unit, value := range results[i] {
				b.ReportMetric(value, unit)
			}
		})
	}
}

// sideline lets a measurement fail, and clean up, on a goroutine of its own.
type sideline struct {
	testing.TB
	name     string
	failed   bool
	cleanups []func()
}

func (s *sideline) Failed() bool                      { return s.failed }
func (s *sideline) Cleanup(cleanup func())            { s.cleanups = append(s.cleanups, cleanup) }
func (s *sideline) Errorf(format string, args ...any) { s.Error(fmt.Sprintf(format, args...)) }
func (s *sideline) Fatalf(format string, args ...any) { s.Fatal(fmt.Sprintf(format, args...)) }

func (s *sideline) Error(args ...any) {
	s.failed = true
	s.TB.Errorf("%s: %s", s.name, fmt.Sprint(args...))
}

func (s *sideline) Fatal(args ...any) {
	s.Error(args...)
	runtime.Goexit()
}

func (s *sideline) cleanUp() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}
