package conformance_test

import (
	"flag"
	"log"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/everyshard/everyshard/test/conformance"
	"github.com/everyshard/everyshard/test/conformance/controlplane"
	"github.com/everyshard/everyshard/test/internal/rig"
)

var shared controlplane.Shared

func TestMain(m *testing.M) {
	if os.Getenv(brokenVariable) != "" {
		log.Fatal(runBroken(os.Args[1]))
	}
	// The tests mostly wait, so more of them run at once than there are cores. -parallel overrides this.
	if err := flag.Set("test.parallel", "10"); err != nil {
		log.Fatal(err)
	}
	code := m.Run()
	if err := shared.Stop(); err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, dir, name string, args ...string) string {
	t.Helper()
	out, err := rig.Command(t.Context(), dir, name, args...)
	must(t, err)
	return out
}

// wantText checks that text has every part, whatever the spacing, which cmp.Diff varies on purpose.
func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

// wantSmallest checks the counter-example that Assert would give for a requirement.
func wantSmallest(t *testing.T, report conformance.Report, requirement conformance.Requirement, parts ...string) {
	t.Helper()
	must(t, report.Err)
	failures := report.Failures()
	i := slices.IndexFunc(failures, func(r conformance.Result) bool { return r.Requirement == requirement })
	if i < 0 {
		t.Errorf("%s did not fail", requirement)
		return
	}
	t.Log(failures[i])
	wantText(t, failures[i].String(), parts...)
}

func wantError(t *testing.T, report conformance.Report, parts ...string) {
	t.Helper()
	if report.Err == nil {
		t.Fatal("the check was completed, want an error")
	}
	wantText(t, report.Err.Error(), parts...)
}

func planeForScaling(t *testing.T) *controlplane.ControlPlane {
	t.Helper()
	plane := shared.Get(t)
	plane.RequireControllerManager(t)
	return plane
}
