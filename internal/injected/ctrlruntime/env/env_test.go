package env

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/everyshard/everyshard/internal/injected/ctrlruntime/buckets"
)

func parse(controllers, by, count, disable string) (Settings, error) {
	values := map[string]string{ControllersVariable: controllers, ShardByVariable: by, BucketsVariable: count, disableVariable: disable}
	return Parse(func(name string) string { return values[name] })
}

func TestParse(t *testing.T) {
	const stock = "{[] { 0}}"
	for values, want := range map[[4]string]string{
		{}:                                   stock,
		{" ", "nonsense", "0"}:               stock,
		{"a", "", "", " True"}:               stock,
		{"job"}:                              "{[job] {namespace 16}}",
		{" B ,a,,b\n", "KEY\r\n", " 4", "0"}: "{[a b] {key 4}}",
		{"*"}:                                `EVERYSHARD_CONTROLLERS="*" is not valid`,
		{","}:                                `EVERYSHARD_CONTROLLERS="," is not valid`,
		{"a", "name"}:                        `EVERYSHARD_SHARD_BY="name" is not valid: set it to namespace or key`,
		{"a", "", "0"}:                       `EVERYSHARD_BUCKETS="0" is not valid: set it to a whole number from 1 to 200`,
		{"a", "", "201"}:                     `EVERYSHARD_BUCKETS="201" is not valid`,
		{"a", "", "", "maybe"}:               `EVERYSHARD_DISABLE="maybe" is not valid`,
	} {
		settings, err := parse(values[0], values[1], values[2], values[3])
		got := fmt.Sprint(settings)
		if err != nil && got == stock {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%q gave %s, want %s", values, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("a, B", "key", "4", "no")
	f.Fuzz(func(t *testing.T, controllers, by, count, disable string) {
		s, err := parse(controllers, by, count, disable)
		if len(s.Controllers) == 0 {
			return
		}
		if err != nil || s.Count < 1 || s.Count > buckets.Max || s.By != buckets.ByKey && s.By != buckets.ByNamespace || slices.Contains(s.Controllers, "") {
			t.Errorf("the settings are %v, with the error %v", s, err)
		}
	})
}
