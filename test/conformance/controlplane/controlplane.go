// Package controlplane runs a throwaway Kubernetes control plane on loopback, on Linux or macOS:
// etcd, kube-apiserver with RBAC on, and kube-controller-manager.
//
// There is no scheduler and no kubelet, so pods stay Pending until something runs them; the
// sibling package kubelet does. The controller manager runs only the StatefulSet, garbage
// collector, namespace, ServiceAccount and ClusterRole aggregation controllers.
//
// The binaries come from $KUBEBUILDER_ASSETS; else from conda-forge, through micromamba, mamba or
// conda, into the user's cache directory; else from setup-envtest, which has no controller manager.
//
// The servers and their files go when the calling process does, even if it is killed.
package controlplane

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/everyshard/everyshard/test/internal/tether"
)

const withoutControllerManager = "there is no kube-controller-manager beside kube-apiserver (setup-envtest has none), " +
	"so StatefulSets get no pods, nothing scales or rolls out, and deleted objects are not garbage collected; " +
	"install micromamba and unset KUBEBUILDER_ASSETS to get one"

// startAttempts allows for another process taking a port between our choosing and binding it.
const startAttempts = 3

// Options are the settings of a control plane. The zero value is ready to use.
type Options struct {
	// APIServerFlags are added to kube-apiserver's, as in "--feature-gates=MaxUnavailableStatefulSet=true".
	APIServerFlags []string
	// ControllerManagerFlags are added to kube-controller-manager's.
	ControllerManagerFlags []string
	// Progress, if set, is told of downloads and of a missing controller manager.
	Progress io.Writer
}

// ControlPlane is a running control plane. Its methods are safe for concurrent use.
type ControlPlane struct {
	bin    string
	group  *tether.Group
	config *rest.Config
	client kubernetes.Interface
}

// Start starts a control plane and waits until its API server is ready. The context bounds
// only the start: call Stop to end it.
func Start(ctx context.Context, opts Options) (*ControlPlane, error) {
	if opts.Progress == nil {
		opts.Progress = io.Discard
	}
	bin, err := findBinaries(ctx, opts.Progress)
	if err != nil {
		return nil, err
	}
	for attempt := 1; ; attempt++ {
		group, err := tether.New("everyshard-controlplane-")
		if err != nil {
			return nil, err
		}
		c := &ControlPlane{bin: bin, group: group}
		if err = c.startServers(ctx, opts); err == nil {
			if !c.HasControllerManager() {
				fmt.Fprintf(opts.Progress, "Note: %s.\n", withoutControllerManager)
			}
			return c, nil
		}
		err = errors.Join(err, c.Stop())
		if !errors.Is(err, errPortTaken) || attempt == startAttempts {
			return nil, err
		}
	}
}

// Stop ends the servers and removes their files, kubeconfigs included. A second call does nothing.
func (c *ControlPlane) Stop() error { return c.group.Close() }

// Config returns a copy of the administrator's client configuration, which has no rate limit.
func (c *ControlPlane) Config() *rest.Config { return rest.CopyConfig(c.config) }

// Client returns the administrator's client.
func (c *ControlPlane) Client() kubernetes.Interface { return c.client }

// Kubeconfig returns the path of the administrator's kubeconfig.
func (c *ControlPlane) Kubeconfig() string { return c.path("admin.kubeconfig") }

// Kubectl returns the path of the kubectl that comes with the servers.
func (c *ControlPlane) Kubectl() string { return filepath.Join(c.bin, "kubectl") }

// HasControllerManager reports whether kube-controller-manager runs. Without it StatefulSets get no pods.
func (c *ControlPlane) HasControllerManager() bool { return hasBinary(c.bin, controllerManager) }

func (c *ControlPlane) path(name string) string { return filepath.Join(c.group.Dir(), name) }
