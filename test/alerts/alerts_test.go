// Package alerts runs the rules of docs/alerts.yaml under promtool. That pods
// export the metrics which the rules name is tested in test/fleet.
package alerts

import (
	"os"
	"regexp"
	"slices"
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
