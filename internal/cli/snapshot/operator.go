package snapshot

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/internal/injected/ctrlruntime/env"
)

// OperatorRetryPeriod is controller-runtime's default. An operator's own is in its code.
const OperatorRetryPeriod = 2 * time.Second

// Operator has the settings that a new pod of an operator on controller-runtime would get.
type Operator struct {
	env.Settings
	// Malformed says why there are none.
	Malformed error
}

// IsOperator reports whether a container sets the variable that names the controllers to shard.
func IsOperator(c corev1.Container) bool {
	return workload.EntryIndex(&c, env.ControllersVariable) >= 0
}

// newOperator returns nil if no container of the template names a controller. The sources
// of envFrom are read only for a workload that was named, since many workloads have them.
func newOperator(w *workload.Workload, sources workload.Sources, named bool) (*Operator, error) {
	for _, c := range w.Template.Spec.Containers {
		if !IsOperator(c) && (!named || len(c.EnvFrom) == 0) {
			continue
		}
		variables := sources.Env(w.FromTemplate(c.Name, w.Start))
		var o Operator
		o.Settings, o.Malformed = env.Parse(variables.Get)
		switch err := variables.Err(); {
		case err != nil && IsOperator(c):
			return nil, err
		case err == nil && (o.Malformed != nil || len(o.Controllers) > 0):
			return &o, nil //nolint:nilerr // A malformed variable is a finding, and no failure to read.
		}
	}
	return nil, nil
}
