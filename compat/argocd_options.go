package compat

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// ArgoLeaseDurationVariable says how long a silent application controller keeps its clusters.
const ArgoLeaseDurationVariable = "EVERYSHARD_LEASE_DURATION"

// ArgoOptions holds everyshard's own variables in Argo CD's application controller.
type ArgoOptions struct {
	// Disable asks for Argo CD's own sharding.
	Disable bool
	// Failover lets the other replicas take a missing one's clusters.
	Failover      bool
	LeaseDuration time.Duration
}

// ReadArgoOptions reads them through getenv. A malformed one keeps its default and
// comes with an error, so the options are always usable.
func ReadArgoOptions(getenv func(string) string) (ArgoOptions, error) {
	disable, disableErr := ArgoDisabled(getenv)
	failover, failoverErr := argoSwitch(getenv, "EVERYSHARD_FAILOVER")
	duration, durationErr := argoLeaseDuration(getenv(ArgoLeaseDurationVariable))
	return ArgoOptions{disable, failover, duration}, errors.Join(disableErr, failoverErr, durationErr)
}

// ArgoDisabled reports whether EVERYSHARD_DISABLE asks for Argo CD's own
// sharding. A malformed value does not, and comes with an error.
func ArgoDisabled(getenv func(string) string) (bool, error) {
	return argoSwitch(getenv, "EVERYSHARD_DISABLE")
}

func argoSwitch(getenv func(string) string, variable string) (bool, error) {
	value := getenv(variable)
	text := strings.ToLower(strings.TrimSpace(value))
	on := slices.Contains([]string{"true", "t", "1", "yes", "on"}, text)
	if !on && !slices.Contains([]string{"", "false", "f", "0", "no", "off"}, text) {
		return false, fmt.Errorf("%s is %q, so it is ignored: set it to true or false, or remove it", variable, value)
	}
	return on, nil
}

func argoLeaseDuration(value string) (time.Duration, error) {
	text := strings.ToLower(strings.TrimSpace(value))
	duration, err := time.ParseDuration(text)
	switch {
	case text == "":
		return time.Minute, nil
	case err != nil || duration < 3*time.Second || duration > time.Hour:
		return time.Minute, fmt.Errorf("%s is %q, so it is ignored: set it to a duration from 3s to 1h, such as 60s, or remove it", ArgoLeaseDurationVariable, value)
	}
	return duration, nil
}
