package render_test

import (
	"strings"
	"testing"

	"github.com/everyshard/everyshard/internal/cli/output"
	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/report/render"
)

func TestDeploymentWithNoLeaseHasItsModesColumns(t *testing.T) {
	for mode, want := range map[report.Mode]string{"": "POD STATUS ROLE LEASES", report.ArgoCD: "POD STATUS ROLE SHARDS CLUSTERS HELD"} {
		fleet := &report.Fleet{Deployment: "ctl", Mode: mode, Pods: []report.Pod{{Name: "ctl-a", Status: "CrashLoopBackOff", Load: new(int)}}}
		var text strings.Builder
		if err := output.Write(&text, output.Text, render.Report{Report: report.New([]*report.Fleet{fleet})}); err != nil {
			t.Fatal(err)
		}
		if !strings.Contains(strings.Join(strings.Fields(text.String()), " "), want+" ctl-a") {
			t.Errorf("mode %q: want the columns %s, got:\n%s", mode, want, &text)
		}
	}
}
