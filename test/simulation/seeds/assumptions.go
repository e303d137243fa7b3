package seeds

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/everyshard/everyshard/test/simulation/world"
)

// guarantees is the page's path from a simulation's folder.
const guarantees = "../../../docs/guarantees.md"

// assumptionRow matches a row of a table that begins with an assumption in bold.
var assumptionRow = regexp.MustCompile(`(?m)^\| \*\*(.+?)\.\*\*`)

// Tied checks that each limit has a scenario and breaks an assumption of the manual, and that the manual
// asks for no assumption in vain. A limit that has neither a scenario nor a ceiling fails the schedule that reaches it.
// unneeded has the assumptions that only other simulations rely on.
func Tied(t *testing.T, breaches world.Breaches, scenarios []world.Limit, ceilings Ceilings, unneeded ...world.Assumption) {
	t.Helper()
	limits := slices.Sorted(maps.Keys(breaches))
	if played := slices.Compact(slices.Sorted(slices.Values(scenarios))); !slices.Equal(played, limits) {
		t.Errorf("these limits break an assumption:\n%q\nand there are scenarios for\n%q", limits, played)
	}
	for limit := range ceilings {
		if breaches[limit] == "" {
			t.Errorf("schedules may reach %q, which breaks no assumption", limit)
		}
	}

	page, err := os.ReadFile(guarantees)
	if err != nil {
		t.Fatal(err)
	}
	var listed []world.Assumption
	for _, row := range assumptionRow.FindAllSubmatch(page, -1) {
		listed = append(listed, world.Assumption(row[1]))
	}
	listed = slices.DeleteFunc(listed, func(a world.Assumption) bool { return slices.Contains(unneeded, a) })
	slices.Sort(listed)
	if broken := slices.Compact(slices.Sorted(maps.Values(breaches))); !slices.Equal(listed, broken) {
		t.Errorf("%s assumes\n%q\nand the limits break\n%q", guarantees, listed, broken)
	}
}
