package workload

import (
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/everyshard/everyshard/compat"
)

const argoProgram = "argocd-application-controller"

// NamesArgoCD reports whether a container's name or command line is that of Argo CD's application controller.
func NamesArgoCD(c corev1.Container) bool {
	return c.Name == argoProgram || slices.ContainsFunc(slices.Concat(c.Command, c.Args), func(word string) bool { return path.Base(word) == argoProgram })
}

// IsArgoCD is NamesArgoCD for a StatefulSet's container, where the variables are evidence too.
// In a Deployment they are not: Argo CD's other programs may be given them.
func IsArgoCD(c corev1.Container) bool {
	return NamesArgoCD(c) || EntryIndex(&c, compat.ArgoReplicasVariable) >= 0 || EntryIndex(&c, compat.ArgoAlgorithmVariable) >= 0
}
