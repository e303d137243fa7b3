package conformance_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/everyshard/everyshard/test/conformance"
	"github.com/everyshard/everyshard/test/internal/images"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// TestOperator runs the suite on examples/operator, patched and as it stands.
func TestOperator(t *testing.T) {
	t.Parallel()
	plane := planeForScaling(t)
	builder, err := images.NewBuilder(t.Context())
	must(t, err)
	t.Cleanup(func() { builder.Close() })
	patched, err := builder.PatchedCopy(t.Context(), "examples/operator")
	must(t, err)

	check := func(t *testing.T, module string) conformance.Report {
		binary := filepath.Join(t.TempDir(), "operator")
		must(t, rig.Build(t.Context(), module, binary))
		t.Parallel()
		return conformance.CheckController(t.Context(), plane, conformance.Controller{
			Binary:   binary,
			Operator: []string{"configmap"},
			Write:    conformance.WriteConfigMaps(map[string]string{"checksum.example.com/enabled": "true"}),
			Parse:    conformance.ParseOperatorLog("Reconcile started", "Reconcile ended"),
		})
	}
	t.Run("patched", func(t *testing.T) { check(t, patched).Assert(t) })
	t.Run("stock", func(t *testing.T) {
		wantSmallest(t, check(t, "../../examples/operator"), conformance.Balance, "has too many of the 96 keys")
	})
}

func TestParseOperatorLog(t *testing.T) {
	at := time.Date(2026, 1, 2, 3, 4, 5, 6000, time.UTC)
	for line, want := range map[string]conformance.Event{
		`{"level":"info","ts":"2026-01-02T03:04:05.000006Z","msg":"begin","controller":"job","namespace":"ci","name":"a"}`: {Key: "ci/a", Time: at},
		`{"time":"2026-01-02T03:04:05.000006Z","level":"INFO","msg":"end","namespace":"","name":"node-1"}`:                 {Key: "node-1", Ended: true, Time: at},
		`{"ts":"2026-01-02T03:04:05Z","msg":"Starting workers"}`:                                                           {},
		`begin`: {},
	} {
		if got, isEvent := conformance.ParseOperatorLog("begin", "end")(line); got != want || isEvent != (want.Key != "") {
			t.Errorf("%s gave %+v, want %+v", line, got, want)
		}
	}
}
