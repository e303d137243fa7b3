// Package podtemplate makes the change to a pod template that "everyshard enable"
// makes, for operators that render a controller's StatefulSet themselves.
package podtemplate

import (
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/everyshard/everyshard/compat"
)

// Settings are the variables to set. A zero field leaves its variable as it is.
type Settings struct {
	// ReplicaCount is the value of STATEFUL_REPLICA_COUNT: the StatefulSet's spec.replicas.
	ReplicaCount int32
	// ArgoCD puts ReplicaCount in ARGOCD_CONTROLLER_REPLICAS instead, for Argo CD's application controller.
	ArgoCD bool
	// Failover sets EVERYSHARD_FAILOVER. It is safe only once every pod runs a
	// patched image, which Apply cannot check.
	Failover bool
	// Container names the container to change. By default that is every container
	// that sets STATEFUL_CONTROLLER_ORDINAL, or else the pod's only container.
	Container string
}

// Apply returns a copy of template with the variables set. A variable that is
// there already keeps its place, and a new one goes last. Nothing else changes.
//
// Apply never mutates template, and the result shares no memory with it.
// Applying the same settings to the result, also after the API server has filled
// in its defaults, changes nothing: compare the two to decide whether to write.
func Apply(template *corev1.PodTemplateSpec, settings Settings) (*corev1.PodTemplateSpec, error) {
	if settings.ReplicaCount < 0 {
		return nil, fmt.Errorf("the replica count is %d: it cannot be negative", settings.ReplicaCount)
	}
	changed := template.DeepCopy()
	variables := settings.Variables()
	if len(variables) == 0 {
		return changed, nil
	}
	targets, err := containers(changed, settings.Container)
	if err != nil {
		return nil, err
	}
	for _, container := range targets {
		for _, variable := range variables {
			set(container, variable)
		}
	}
	return changed, nil
}

// Variables returns the environment variables that the settings stand for.
func (s Settings) Variables() []corev1.EnvVar {
	var variables []corev1.EnvVar
	if s.ReplicaCount > 0 {
		name := compat.EnvReplicaCount
		if s.ArgoCD {
			name = compat.ArgoReplicasVariable
		}
		variables = append(variables, corev1.EnvVar{Name: name, Value: strconv.Itoa(int(s.ReplicaCount))})
	}
	if s.Failover {
		variables = append(variables, corev1.EnvVar{Name: compat.EnvFailover, Value: "true"})
	}
	return variables
}

func containers(template *corev1.PodTemplateSpec, name string) ([]*corev1.Container, error) {
	var chosen []*corev1.Container
	var names []string
	for i := range template.Spec.Containers {
		c := &template.Spec.Containers[i]
		names = append(names, c.Name)
		hasOrdinal := slices.ContainsFunc(c.Env, func(e corev1.EnvVar) bool { return e.Name == compat.EnvControllerOrdinal })
		if name != "" && c.Name == name || name == "" && (hasOrdinal || len(template.Spec.Containers) == 1) {
			chosen = append(chosen, c)
		}
	}
	switch {
	case len(chosen) > 0:
		return chosen, nil
	case name != "":
		return nil, fmt.Errorf("there is no container %q: choose one of %q", name, names)
	default:
		return nil, fmt.Errorf("no container sets %s: name the controller's container, one of %q", compat.EnvControllerOrdinal, names)
	}
}

// set replaces the entry that counts, which is the last of its name, or adds one.
func set(container *corev1.Container, variable corev1.EnvVar) {
	for i, entry := range slices.Backward(container.Env) {
		if entry.Name == variable.Name {
			container.Env[i] = variable
			return
		}
	}
	container.Env = append(container.Env, variable)
}
