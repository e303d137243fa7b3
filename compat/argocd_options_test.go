package compat

import (
	"strings"
	"testing"
	"time"
)

func TestReadArgoOptions(t *testing.T) {
	for _, test := range []struct {
		variable, value string
		want            ArgoOptions
		malformed       bool
	}{
		{"EVERYSHARD_FAILOVER", "", ArgoOptions{LeaseDuration: time.Minute}, false},
		{"EVERYSHARD_FAILOVER", " True\n", ArgoOptions{Failover: true, LeaseDuration: time.Minute}, false},
		{"EVERYSHARD_FAILOVER", "sure", ArgoOptions{LeaseDuration: time.Minute}, true},
		{"EVERYSHARD_DISABLE", "1", ArgoOptions{Disable: true, LeaseDuration: time.Minute}, false},
		{"EVERYSHARD_LEASE_DURATION", "15S\n", ArgoOptions{LeaseDuration: 15 * time.Second}, false},
		{"EVERYSHARD_LEASE_DURATION", "15", ArgoOptions{LeaseDuration: time.Minute}, true},
		{"EVERYSHARD_LEASE_DURATION", "1s", ArgoOptions{LeaseDuration: time.Minute}, true},
	} {
		got, err := ReadArgoOptions(func(name string) string { return map[string]string{test.variable: test.value}[name] })
		if got != test.want || (err != nil) != test.malformed || err != nil && !strings.Contains(err.Error(), test.variable+` is "`+test.value) {
			t.Errorf("%s=%q: got %+v and %v", test.variable, test.value, got, err)
		}
	}
}
