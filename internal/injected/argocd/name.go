package argocd

import (
	"k8s.io/client-go/kubernetes"

	"github.com/everyshard/everyshard/internal/injected/argocd/env"
	"github.com/everyshard/everyshard/internal/injected/runner"
)

// Name is what a replica calls itself.
type Name struct {
	// Host is the pod's name if that is a StatefulSet's, and otherwise the host name, which a Deployment may have set to choose the shard.
	Host string
	// Confirmed means that Host is known to be the pod's name. On the host's network, the host name is the node's.
	Confirmed bool
}

// NameOf returns the name of the pod that the client belongs to.
func NameOf(client kubernetes.Interface, getenv func(string) string, hostname string) Name {
	options, _ := env.ReadOptions(getenv) // An Owner reports a malformed value.
	pod := runner.OwnPod(client, timingsOf(options).RetryPeriod).Name
	if _, _, ordinal := env.SplitPodName(pod); ordinal {
		return Name{pod, true}
	}
	return Name{Host: hostname}
}
