package env

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// LeaseDurationVariable says how long a silent application controller keeps its clusters.
const LeaseDurationVariable = "EVERYSHARD_LEASE_DURATION"

// Options holds everyshard's own variables in Argo CD's application controller.
type Options struct {
	// Disable asks for Argo CD's own sharding.
	Disable bool
	// Failover lets the other replicas take a missing one's clusters.
	Failover      bool
	LeaseDuration time.Duration
}

// ReadOptions reads the options through getenv. A malformed one keeps its default and
// comes with an error, so the options are always usable.
func ReadOptions(getenv func(string) string) (Options, error) {
	disable, disableErr := Disabled(getenv)
	failover, failoverErr := parseSwitch(getenv, "EVERYSHARD_FAILOVER")
	duration, durationErr := parseLeaseDuration(getenv(LeaseDurationVariable))
	return Options{disable, failover, duration}, errors.Join(disableErr, failoverErr, durationErr)
}

// Disabled reports whether EVERYSHARD_DISABLE asks for Argo CD's own
// sharding. A malformed value does not, and comes with an error.
func Disabled(getenv func(string) string) (bool, error) {
	return parseSwitch(getenv, "EVERYSHARD_DISABLE")
}

func parseSwitch(getenv func(string) string, variable string) (bool, error) {
	value := getenv(variable)
	text := strings.ToLower(strings.TrimSpace(value))
	on := slices.Contains([]string{"true", "t", "1", "yes", "on"}, text)
	if !on && !slices.Contains([]string{"", "false", "f", "0", "no", "off"}, text) {
		return false, fmt.Errorf("%s is %q, so it is ignored: set it to true or false, or remove it", variable, value)
	}
	return on, nil
}

func parseLeaseDuration(value string) (time.Duration, error) {
	text := strings.ToLower(strings.TrimSpace(value))
	duration, err := time.ParseDuration(text)
	switch {
	case text == "":
		return time.Minute, nil
	case err != nil || duration < 3*time.Second || duration > time.Hour:
		return time.Minute, fmt.Errorf("%s is %q, so it is ignored: set it to a duration from 3s to 1h, such as 60s, or remove it", LeaseDurationVariable, value)
	}
	return duration, nil
}
