package workload

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/everyshard/everyshard/compat"
)

// Container returns the container of spec with the given name, or nil.
func Container(spec *corev1.PodSpec, name string) *corev1.Container {
	i := slices.IndexFunc(spec.Containers, func(c corev1.Container) bool { return c.Name == name })
	if i < 0 {
		return nil
	}
	return &spec.Containers[i]
}

// Containers returns the names of the containers of spec that pass the test.
func Containers(spec *corev1.PodSpec, test func(corev1.Container) bool) (names []string) {
	for _, c := range spec.Containers {
		if test(c) {
			names = append(names, c.Name)
		}
	}
	return names
}

// EntryIndex returns the position in container.Env of the entry that sets name, or -1.
// Of several, the last counts.
func EntryIndex(container *corev1.Container, name string) int {
	for i, entry := range slices.Backward(container.Env) {
		if entry.Name == name {
			return i
		}
	}
	return -1
}

// SystemNamespace is the variable without which Knative does not start. It says where the Leases and ConfigMaps are.
const SystemNamespace = "SYSTEM_NAMESPACE"

// IsKnative reports whether a container sets SystemNamespace.
func IsKnative(c corev1.Container) bool { return EntryIndex(&c, SystemNamespace) >= 0 }

// IsStateful reports whether a container sets a variable of StatefulSet mode. It looks at
// env alone, because a pod's own name cannot come from envFrom.
func IsStateful(c corev1.Container) bool {
	_, err := compat.ParseStateful(func(name string) (string, bool) { return "", EntryIndex(&c, name) >= 0 })
	return !errors.Is(err, compat.ErrNotStateful)
}

// MentionsDisableHA reports whether a container's command line has Knative's flag for turning leader election off, whatever its value.
func MentionsDisableHA(c corev1.Container) bool {
	return slices.ContainsFunc(slices.Concat(c.Command, c.Args), func(word string) bool { return strings.Contains(word, "-"+disableHAFlag) })
}

// ArgoProgram is the name of Argo CD's application controller.
const ArgoProgram = "argocd-application-controller"

// argoCommand matches that program's path, and a shell script that runs it.
var argoCommand = regexp.MustCompile(`(^|[;&\n]|exec )\s*(\S*/)?` + ArgoProgram + `(\s|$)`)

// namesArgoCD reports whether a container's name or command line is that of Argo CD's application controller.
func namesArgoCD(c corev1.Container) bool {
	return c.Name == ArgoProgram || slices.ContainsFunc(slices.Concat(c.Command, c.Args), argoCommand.MatchString)
}

// IsArgoCD reports whether a StatefulSet's container runs Argo CD's application controller, going by its variables too.
func IsArgoCD(c corev1.Container) bool {
	return namesArgoCD(c) || EntryIndex(&c, compat.ArgoReplicasVariable) >= 0 || EntryIndex(&c, compat.ArgoAlgorithmVariable) >= 0
}

// ArgoContainers returns the names of the containers that run Argo CD's application controller.
// In a Deployment the variables are no evidence, because Argo CD's other programs may be given them.
func (w *Workload) ArgoContainers() []string {
	if w.Kind == Deployment {
		return Containers(&w.Template.Spec, namesArgoCD)
	}
	return Containers(&w.Template.Spec, IsArgoCD)
}

// RunsArgoCD reports whether some container runs Argo CD's application controller.
func (w *Workload) RunsArgoCD() bool { return len(w.ArgoContainers()) > 0 }
