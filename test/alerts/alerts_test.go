// Package alerts runs the rules of docs/alerts.yaml and the dashboard's queries under
// promtool. That pods export the metrics which they name is tested in test/fleet.
package alerts

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const (
	rules = "../../docs/alerts.yaml"
	cases = "testdata/cases.yaml"
)

func TestRules(t *testing.T) {
	tool := promtool(t)
	for _, args := range [][]string{{"check", "rules", rules}, {"test", "rules", cases}} {
		if err := run(t.Context(), ".", tool, args...); err != nil {
			t.Error(err)
		}
	}
}

func TestDashboardQueriesParse(t *testing.T) {
	text, err := os.ReadFile("../../docs/dashboard.json")
	if err != nil {
		t.Fatal(err)
	}
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal(text, &dashboard); err != nil {
		t.Fatal(err)
	}
	var queries []string
	for i, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, fmt.Sprintf("{record: panel%d, expr: %q}", i, strings.ReplaceAll(target.Expr, "$__rate_interval", "5m")))
		}
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "rules"), []byte("groups: [{name: panels, rules: ["+strings.Join(queries, ", ")+"]}]"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := run(t.Context(), dir, promtool(t), "check", "rules", "rules"); err != nil || len(queries) == 0 {
		t.Errorf("%d queries: %v", len(queries), err)
	}
}

func TestEveryRuleHasACaseInWhichItFires(t *testing.T) {
	names := func(file, pattern string) (found []string) {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(text, -1) {
			found = append(found, string(match[1]))
		}
		return slices.Compact(slices.Sorted(slices.Values(found)))
	}
	want := names(rules, `- alert: (\w+)`)
	if diff := cmp.Diff(want, names(cases, `alertname: (\w+)\n +exp_alerts:\n`)); diff != "" || len(want) == 0 {
		t.Errorf("of %d rules (-rules +cases):\n%s", len(want), diff)
	}
}
