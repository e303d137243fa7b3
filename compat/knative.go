package compat

import "github.com/everyshard/everyshard/internal/injected/knative/env"

// The variables that put knative.dev/pkg in StatefulSet mode.
const (
	EnvControllerOrdinal = env.ControllerOrdinalVariable
	EnvServiceName       = env.ServiceNameVariable
	EnvServicePort       = env.ServicePortVariable
	EnvServiceProtocol   = env.ServiceProtocolVariable
)

// The variables that everyshard adds, and the default of one.
const (
	EnvReplicaCount     = env.ReplicaCountVariable
	EnvFailover         = env.FailoverVariable
	EnvAbsenceGrace     = env.AbsenceGraceVariable
	EnvGroup            = env.GroupVariable
	EnvDisable          = env.DisableVariable
	DefaultAbsenceGrace = env.DefaultAbsenceGrace
)

type (
	// Lookup returns the value of an environment variable and whether it is set. [os.LookupEnv] is one.
	Lookup = env.Lookup
	// Stateful is the identity of a pod in StatefulSet mode.
	Stateful = env.Stateful
	// Options holds everyshard's own variables.
	Options = env.Options
	// VariableError describes a variable that is missing or malformed.
	VariableError = env.VariableError
)

// ErrNotStateful means that no STATEFUL_* variable is set: the controller runs in Lease mode on purpose.
var ErrNotStateful = env.ErrNotStateful

// ParseStateful reads the variables of StatefulSet mode. It fails exactly when knative.dev/pkg cannot
// read them and drops to Lease mode: with [ErrNotStateful] if none is set, and otherwise with a [*VariableError].
func ParseStateful(lookup Lookup) (Stateful, error) { return env.ParseStateful(lookup) }

// ParseOptions reads everyshard's own variables. A malformed one keeps its default and is listed.
func ParseOptions(lookup Lookup) (Options, []*VariableError) { return env.ParseOptions(lookup) }
