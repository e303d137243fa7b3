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

// Each source is one pod of a workload of its own, and differs from the first in one label.
var sources = []string{
	`cluster="east", namespace="ci", pod="tekton-chains-controller-5d8f7c9b64-x2k9p"`,
	`cluster="east", namespace="ci", pod="tekton-results-watcher-7b9c6d5f4-b8n2w"`,
	`cluster="east", namespace="cd", pod="tekton-chains-controller-5d8f7c9b64-x2k9p"`,
	`cluster="west", namespace="ci", pod="tekton-chains-controller-5d8f7c9b64-x2k9p"`,
}

func TestEveryPanelShowsEachWorkloadUnderANameOfItsOwn(t *testing.T) {
	text, err := os.ReadFile("../../docs/dashboard.json")
	if err != nil {
		t.Fatal(err)
	}
	var dashboard struct {
		Panels []struct {
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	if err := json.Unmarshal(text, &dashboard); err != nil {
		t.Fatal(err)
	}
	var series, queries []string
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			expr := strings.NewReplacer("$__rate_interval", "5m", "$namespace", ".*").Replace(target.Expr)
			legend := strings.Join(regexp.MustCompile(`\w+`).FindAllString(target.LegendFormat, -1), ", ")
			queries = append(queries, fmt.Sprintf("{eval_time: 5m, expr: %q, exp_samples: [{value: %d}]}", "count(count by ("+legend+") ("+expr+"))", len(sources)))
			metric := regexp.MustCompile(`(everyshard|argocd)_\w+\{`).FindString(expr)
			for _, source := range sources {
				if strings.HasSuffix(metric, "_bucket{") {
					source += `, le="+Inf"`
				}
				series = append(series, fmt.Sprintf(`{series: '%s%s, everyshard_component="watcher"}', values: 1+1x5}`, metric, source))
			}
		}
	}
	dir := t.TempDir()
	test := fmt.Sprintf("tests: [{interval: 1m, input_series: [%s], promql_expr_test: [%s]}]", strings.Join(series, ", "), strings.Join(queries, ", "))
	if err := os.WriteFile(filepath.Join(dir, "panels"), []byte(test), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := run(t.Context(), dir, promtool(t), "test", "rules", "panels"); err != nil || len(queries) == 0 {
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
