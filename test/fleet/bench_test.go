package fleet

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"
)

// figures are a scenario's results by unit.
type figures map[string]float64

// scenario is one fleet, at the default timings, and what is measured on it.
type scenario struct {
	name    string
	spec    spec
	measure func(*fleet) figures
}

// variant is a way to run a scenario.
type variant string

const (
	stockOrdinal variant = "stock-ordinal"
	stockLease   variant = "stock-lease"
)

func ours(s source) variant { return variant("everyshard-" + s) }

// across makes a scenario for each variant.
func across(name string, base spec, measure func(*fleet) figures, variants ...variant) (scenarios []scenario) {
	for _, v := range variants {
		s := base
		s.defaultTimings = true
		if v == stockOrdinal || v == stockLease {
			s.image, s.leaseMode, s.mayOverlap = stock, v == stockLease, true
		} else {
			s.source = source(v[len(ours("")):])
		}
		scenarios = append(scenarios, scenario{name + "/" + string(v), s, measure})
	}
	return scenarios
}

// runTogether runs the scenarios at once, as they mostly wait, and reports each as a sub-benchmark.
func runTogether(b *testing.B, stagger time.Duration, scenarios ...scenario) {
	shared.Get(b).RequireControllerManager(b)
	for _, image := range []string{stock, patched} {
		if err := builds[image](); err != nil {
			b.Fatal(err)
		}
	}
	results := make([]figures, len(scenarios))
	var running sync.WaitGroup
	for i, s := range scenarios {
		running.Go(func() {
			tb := &sideline{TB: b, name: s.name}
			defer tb.cleanUp()
			f := prepare(tb, s.spec).launch()
			results[i] = s.measure(f)
			results[i]["overlaps"] = float64(len(f.overlaps()))
		})
		time.Sleep(stagger)
	}
	running.Wait()
	for i, s := range scenarios {
		b.Run(s.name, func(b *testing.B) {
			b.ReportMetric(0, "ns/op") // Leaves it out.
			for unit, value := range results[i] {
				b.ReportMetric(value, unit)
			}
		})
	}
}

// sideline lets a scenario fail, and clean up, on a goroutine of its own.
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
