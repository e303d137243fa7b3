// Package kubelet stands in for the scheduler and the kubelet of a test control plane. It runs
// each pod of one namespace as a local process and reports its status, so that scaling and
// rollouts are the StatefulSet and Deployment controllers' own.
//
// It is no container runtime. Processes share the machine's network and files; a pod has exactly
// one container; volumes, probes, hooks and resources are ignored; and an exited process is
// always restarted. A process finds the API server, as its pod's ServiceAccount, through $KUBECONFIG.
//
// The processes go when the calling process does, even if it is killed.
package kubelet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/everyshard/everyshard/test/conformance/controlplane"
	"github.com/everyshard/everyshard/test/internal/tether"
)

// Options are the settings of a Kubelet.
type Options struct {
	// Namespace is the one whose pods it runs.
	Namespace string
	// Images maps a container's image to the absolute path of the binary that stands for it.
	Images map[string]string
	// ReadyLine makes a pod ready once a line of its output contains it. If empty, a running pod is ready.
	ReadyLine string
	// RestartDelay is the wait before an exited process is started again. The default is one second.
	RestartDelay time.Duration
	// OnLine, if set, receives each line of a process's standard output and error, without its
	// newline. Calls for one process come in order; those for different processes are concurrent.
	OnLine func(p *Process, line string)
	// Route, if set, may replace the configuration with which a pod reaches the API server,
	// to put a proxy between them. Its host, CAData and bearer token are used.
	Route func(pod string, direct *rest.Config) (*rest.Config, error)
}

// Kubelet runs the pods of one namespace. Its methods are safe for concurrent use.
type Kubelet struct {
	plane   *controlplane.ControlPlane
	opts    Options
	group   *tether.Group
	stop    context.CancelFunc
	running sync.WaitGroup

	mu        sync.Mutex
	workers   map[types.UID]*worker
	held      map[string]bool // by pod name, so that it covers a pod's replacements
	processes []*Process      // in order of start
}

// Start runs the namespace's pods, present and future, until Stop is called.
func Start(plane *controlplane.ControlPlane, opts Options) (*Kubelet, error) {
	if opts.Namespace == "" {
		return nil, errors.New("kubelet: Options.Namespace is empty: name the namespace whose pods to run")
	}
	opts.RestartDelay = cmp.Or(opts.RestartDelay, time.Second)
	group, err := tether.New("everyshard-kubelet-")
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	k := &Kubelet{plane: plane, opts: opts, group: group, stop: stop, workers: map[types.UID]*worker{}, held: map[string]bool{}}

	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(plane.Client().CoreV1().RESTClient(), "pods", opts.Namespace, fields.Everything()),
		ObjectType:    &corev1.Pod{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc: func(obj any) { k.observe(ctx, obj.(*corev1.Pod)) },
			UpdateFunc: func(before, after any) {
				// After a relist, one update can stand for a deletion and a creation.
				if old := before.(*corev1.Pod); old.UID != after.(*corev1.Pod).UID {
					k.forget(old.UID)
				}
				k.observe(ctx, after.(*corev1.Pod))
			},
			DeleteFunc: func(obj any) {
				if missed, ok := obj.(cache.DeletedFinalStateUnknown); ok {
					obj = missed.Obj
				}
				k.forget(obj.(*corev1.Pod).UID)
			},
		},
	})
	k.running.Go(func() { informer.RunWithContext(ctx) })
	return k, nil
}

// Stop kills every process at once and leaves the pod objects as they are. When it
// returns, OnLine has had all output. A second call does nothing.
func (k *Kubelet) Stop() error {
	k.stop()
	k.running.Wait()
	return k.group.Close()
}

// Hold keeps the named pods from starting a process until Release: a new pod stays Pending,
// and a process that exits is not restarted. A process that runs is left alone.
func (k *Kubelet) Hold(pods ...string) { k.setHeld(pods, true) }

// Release undoes Hold.
func (k *Kubelet) Release(pods ...string) { k.setHeld(pods, false) }

// Processes returns every process started so far, running or not, oldest first.
func (k *Kubelet) Processes() []*Process {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.processes)
}

// Running returns the newest running process of a pod.
func (k *Kubelet) Running(pod string) (*Process, error) {
	for _, p := range slices.Backward(k.Processes()) {
		if _, exited := p.Exit(); p.Pod == pod && !exited {
			return p, nil
		}
	}
	return nil, fmt.Errorf("pod %s/%s has no running process", k.opts.Namespace, pod)
}

func (k *Kubelet) setHeld(pods []string, held bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, pod := range pods {
		k.held[pod] = held
	}
}

func (k *Kubelet) isHeld(pod string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.held[pod]
}

func (k *Kubelet) record(p *Process) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.processes = append(k.processes, p)
}

func (k *Kubelet) observe(ctx context.Context, pod *corev1.Pod) {
	k.mu.Lock()
	defer k.mu.Unlock()
	w, known := k.workers[pod.UID]
	if !known {
		w = newWorker(k, pod)
		k.workers[pod.UID] = w
		k.running.Go(func() { w.run(ctx) })
	}
	if pod.DeletionGracePeriodSeconds != nil {
		w.terminate(time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second)
	}
}

// forget ends the process of a pod whose object is gone, as after a forced deletion.
func (k *Kubelet) forget(uid types.UID) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if w, known := k.workers[uid]; known {
		w.terminate(0)
		delete(k.workers, uid)
	}
}
