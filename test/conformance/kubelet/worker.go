package kubelet

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/everyshard/everyshard/test/conformance/controlplane"
)

const (
	pollPeriod = 50 * time.Millisecond
	// minimumGrace is what the real kubelet gives even a force-deleted pod.
	minimumGrace = 2 * time.Second
)

// worker takes one pod object from creation to deletion.
type worker struct {
	kubelet *Kubelet
	pod     *corev1.Pod
	deleted chan time.Duration // holds the grace period of the first deletion
	starts  int32
}

func newWorker(k *Kubelet, pod *corev1.Pod) *worker {
	return &worker{kubelet: k, pod: pod, deleted: make(chan time.Duration, 1)}
}

func (w *worker) terminate(grace time.Duration) {
	select {
	case w.deleted <- max(grace, minimumGrace):
	default:
	}
}

func (w *worker) run(ctx context.Context) {
	// The API server honours a grace period only for a pod that is on a node.
	w.bind(ctx)
	var delay time.Duration
	for w.awaitTurn(ctx, delay) {
		delay = w.kubelet.opts.RestartDelay
		p, err := w.start(ctx)
		if err != nil {
			w.reportWaiting(ctx, "CreateContainerError", err.Error())
			continue
		}
		if !w.supervise(ctx, p) {
			break
		}
		w.reportWaiting(ctx, "CrashLoopBackOff", "the process ended with "+p.cmd.ProcessState.String())
	}
	w.remove(ctx)
}

// awaitTurn waits out the delay and any hold. It returns false if the pod must not start any more.
func (w *worker) awaitTurn(ctx context.Context, delay time.Duration) bool {
	for ; ; delay = pollPeriod {
		select {
		case <-ctx.Done():
			return false
		case <-w.deleted:
			return false
		case <-time.After(delay):
			if !w.kubelet.isHeld(w.pod.Name) {
				return true
			}
		}
	}
}

// supervise follows a process to its end, and reports whether it is to be restarted.
func (w *worker) supervise(ctx context.Context, p *Process) bool {
	w.reportRunning(ctx, p, false)
	for ready := p.ready; ; ready = nil {
		select {
		case <-ready:
			w.reportRunning(ctx, p, true)
		case <-p.exited:
			return true
		case <-ctx.Done():
			p.kill()
			return false
		case grace := <-w.deleted:
			_ = p.Signal(syscall.SIGTERM) // It may have just exited.
			select {
			case <-p.exited:
			case <-ctx.Done():
			case <-time.After(grace):
			}
			p.kill()
			return false
		}
	}
}

func (w *worker) start(ctx context.Context) (*Process, error) {
	k, spec := w.kubelet, w.pod.Spec
	if n := len(spec.InitContainers) + len(spec.Containers); n != 1 {
		return nil, fmt.Errorf("the pod has %d containers, and the stand-in kubelet runs only one", n)
	}
	container := spec.Containers[0]
	binary, known := k.opts.Images[container.Image]
	if !known {
		return nil, fmt.Errorf("image %q has no binary: add it to Options.Images", container.Image)
	}
	kubeconfig, err := w.writeKubeconfig(ctx)
	if err != nil {
		return nil, err
	}
	env := environment{"HOSTNAME": w.pod.Name, "KUBECONFIG": kubeconfig}
	if err := env.load(ctx, k.plane.Client().CoreV1(), w.pod); err != nil {
		return nil, err
	}
	// The binary stands for the image's entry point, and for the first word of a command that replaces it.
	args := slices.Concat(container.Command[min(1, len(container.Command)):], container.Args)
	for i := range args {
		args[i] = env.expand(args[i])
	}
	cmd := exec.Command(binary, args...)
	cmd.Dir, cmd.Env = k.group.Dir(), env.list()
	p, err := k.startProcess(cmd, w.pod.Name, container.Image)
	if err == nil {
		w.starts++
	}
	return p, err
}

func (w *worker) writeKubeconfig(ctx context.Context) (string, error) {
	k := w.kubelet
	config, err := k.plane.PodConfig(ctx, w.pod)
	if err == nil && k.opts.Route != nil {
		config, err = k.opts.Route(w.pod.Name, config)
	}
	if err != nil {
		return "", err
	}
	path := filepath.Join(k.group.Dir(), string(w.pod.UID)+".kubeconfig")
	return path, controlplane.WriteKubeconfig(path, config, w.pod.Namespace)
}
