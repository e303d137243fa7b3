package env

import (
	"strconv"
	"strings"
	"time"
)

// The variables that everyshard adds.
const (
	ReplicaCountVariable = "STATEFUL_REPLICA_COUNT"
	FailoverVariable     = "EVERYSHARD_FAILOVER"
	AbsenceGraceVariable = "EVERYSHARD_ABSENCE_GRACE"
	GroupVariable        = "EVERYSHARD_GROUP"
	DisableVariable      = "EVERYSHARD_DISABLE"
)

// DefaultAbsenceGrace is the absence grace when EVERYSHARD_ABSENCE_GRACE is not set.
const DefaultAbsenceGrace = 5 * time.Minute

const maxAbsenceGrace = 720 * time.Hour

// Options holds everyshard's own variables.
type Options struct {
	// Replicas is the declared replica count, or 0 if none is declared.
	Replicas int
	// Failover lets survivors take a dead pod's own bucket.
	Failover bool
	// AbsenceGrace is how long a departed member keeps its bucket reserved.
	AbsenceGrace time.Duration
	// Group separates containers of one pod that share a component name.
	Group string
	// Disable asks for exactly the unpatched behaviour.
	Disable bool
}

// ParseOptions reads everyshard's own variables. An empty one counts as not set.
// A malformed one keeps its default and is listed, so the options are always usable.
func ParseOptions(lookup Lookup) (Options, []*VariableError) {
	options := Options{AbsenceGrace: DefaultAbsenceGrace}
	var malformed []*VariableError
	read := func(name, fix string, accept func(text string) bool) {
		raw, _ := lookup(name)
		if text := strings.ToLower(strings.TrimSpace(raw)); text != "" && !accept(text) {
			malformed = append(malformed, &VariableError{Name: name, Value: raw, Set: true, Fix: fix})
		}
	}

	read(ReplicaCountVariable, "set it to the StatefulSet's spec.replicas, a whole number of at least 1, or remove it", func(text string) bool {
		count, err := strconv.ParseInt(text, 10, 32)
		if err != nil || count < 1 {
			return false
		}
		options.Replicas = int(count)
		return true
	})
	read(AbsenceGraceVariable, "set it to a duration above 0 and up to 720h, such as 5m, or remove it", func(text string) bool {
		grace, err := time.ParseDuration(text)
		if err != nil || grace <= 0 || grace > maxAbsenceGrace {
			return false
		}
		options.AbsenceGrace = grace
		return true
	})
	read(FailoverVariable, switchFix, setSwitch(&options.Failover))
	read(DisableVariable, switchFix, setSwitch(&options.Disable))
	read(GroupVariable, "", func(text string) bool {
		options.Group = text
		return true
	})
	return options, malformed
}

const switchFix = "set it to true or false, or remove it"

func setSwitch(target *bool) func(text string) bool {
	return func(text string) bool {
		switch text {
		case "true", "t", "1", "yes", "on":
			*target = true
		case "false", "f", "0", "no", "off":
		default:
			return false
		}
		return true
	}
}
