package kube

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Kind is a kind of workload.
type Kind string

// The kinds. A plain name has EitherKind.
const (
	EitherKind  Kind = ""
	StatefulSet Kind = "StatefulSet"
	Deployment  Kind = "Deployment"
)

// WorkloadName returns the kind and the name in an argument such as "web" or "deployment.apps/web".
func WorkloadName(arg string) (Kind, string, error) {
	kind, name := EitherKind, arg
	if word, rest, ok := strings.Cut(arg, "/"); ok {
		switch strings.TrimSuffix(strings.ToLower(word), ".apps") {
		case "sts", "statefulset", "statefulsets":
			kind, name = StatefulSet, rest
		case "deploy", "deployment", "deployments":
			kind, name = Deployment, rest
		}
	}
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", "", fmt.Errorf("%q is not the name of a StatefulSet or a Deployment: give NAME, statefulset/NAME or deployment/NAME, and the namespace with -n", arg)
	}
	return kind, name, nil
}

// StatefulSetName is WorkloadName for commands that take only a StatefulSet.
func StatefulSetName(arg string) (string, error) {
	kind, name, err := WorkloadName(arg)
	if err != nil || kind == Deployment {
		return "", fmt.Errorf("%q is not the name of a StatefulSet: give NAME or statefulset/NAME, and the namespace with -n", arg)
	}
	return name, nil
}
