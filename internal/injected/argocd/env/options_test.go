package env

import (
	"strings"
	"testing"
	"time"
)

func TestReadOptions(t *testing.T) {
	for _, test := range []struct {
		variable, value string
		want            Options
		malformed       bool
	}{
		{"EVERYSHARD_FAILOVER", "", Options{LeaseDuration: time.Minute}, false},
		{"EVERYSHARD_FAILOVER", " True\n", Options{Failover: true, LeaseDuration: time.Minute}, false},
		{"EVERYSHARD_FAILOVER", "sure", Options{LeaseDuration: time.Minute}, true},
		{"EVERYSHARD_DISABLE", "1", Options{Disable: true, LeaseDuration: time.Minute}, false},
		{"EVERYSHARD_LEASE_DURATION", "15S\n", Options{LeaseDuration: 15 * time.Second}, false},
		{"EVERYSHARD_LEASE_DURATION", "15", Options{LeaseDuration: time.Minute}, true},
		{"EVERYSHARD_LEASE_DURATION", "1s", Options{LeaseDuration: time.Minute}, true},
	} {
		got, err := ReadOptions(func(name string) string { return map[string]string{test.variable: test.value}[name] })
		if got != test.want || (err != nil) != test.malformed || err != nil && !strings.Contains(err.Error(), test.variable+` is "`+test.value) {
			t.Errorf("%s=%q: got %+v and %v", test.variable, test.value, got, err)
		}
	}
}
