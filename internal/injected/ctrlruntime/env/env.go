// Package env parses the variables that shard an operator built on controller-runtime. They tolerate whitespace and letter case.
package env

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/everyshard/everyshard/internal/injected/ctrlruntime/buckets"
)

// The variables.
const (
	ControllersVariable = "EVERYSHARD_CONTROLLERS"
	ShardByVariable     = "EVERYSHARD_SHARD_BY"
	BucketsVariable     = "EVERYSHARD_BUCKETS"
	disableVariable     = "EVERYSHARD_DISABLE"
)

const defaultBuckets = 16

// Settings say which controllers are sharded, and how.
type Settings struct {
	// Controllers is sorted and in lower case. It is empty if the operator is to be as an unpatched one.
	Controllers []string
	buckets.Division
}

// Names reports whether a controller is to be sharded.
func (s Settings) Names(controller string) bool {
	return slices.Contains(s.Controllers, strings.ToLower(controller))
}

// Parse reads the variables. With an error, the settings name no controller.
func Parse(getenv func(name string) string) (Settings, error) {
	var problems []error
	read := func(name, fix string, accept func(text string) bool) {
		if text := strings.ToLower(strings.TrimSpace(getenv(name))); text != "" && !accept(text) {
			problems = append(problems, fmt.Errorf("%s=%q is not valid: %s", name, getenv(name), fix))
		}
	}

	s := Settings{Division: buckets.Division{By: buckets.ByNamespace, Count: defaultBuckets}}
	var disabled bool
	read(ControllersVariable, "name each controller as the operator's log does, with commas between; there is no wildcard", func(text string) bool {
		for _, name := range strings.Split(text, ",") {
			if name = strings.TrimSpace(name); name != "" {
				s.Controllers = append(s.Controllers, name)
			}
		}
		return len(s.Controllers) > 0 && !strings.Contains(text, "*")
	})
	read(ShardByVariable, "set it to namespace or key, or remove it", func(text string) bool {
		s.By = buckets.By(text)
		return s.By == buckets.ByNamespace || s.By == buckets.ByKey
	})
	read(BucketsVariable, fmt.Sprintf("set it to a whole number from 1 to %d, or remove it", buckets.Max), func(text string) bool {
		count, err := strconv.Atoi(text)
		s.Count = count
		return err == nil && 1 <= count && count <= buckets.Max
	})
	read(disableVariable, "set it to true or false, or remove it", func(text string) bool {
		disabled = slices.Contains([]string{"true", "t", "1", "yes", "on"}, text)
		return disabled || slices.Contains([]string{"false", "f", "0", "no", "off"}, text)
	})
	switch {
	case disabled || strings.TrimSpace(getenv(ControllersVariable)) == "":
		return Settings{}, nil
	case len(problems) > 0:
		return Settings{}, errors.Join(problems...)
	}
	slices.Sort(s.Controllers)
	s.Controllers = slices.Compact(s.Controllers)
	return s, nil
}
