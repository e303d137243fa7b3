package commands

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/everyshard/everyshard/internal/cli/clitest"
	"github.com/everyshard/everyshard/test/conformance/kubelet"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// imageDir holds the binaries that stand for images. TestMain makes and removes it.
var imageDir string

// exampleImages builds examples/checksum as it is, after everyshard patch, and then with another component name.
var exampleImages = sync.OnceValues(func() (map[string]string, error) {
	ctx, module, images := context.Background(), filepath.Join(imageDir, "checksum"), map[string]string{}
	for _, step := range []struct {
		image string
		edit  func() error
	}{
		{"stock", func() error { return os.CopyFS(module, os.DirFS(filepath.Join("..", "..", "examples", "checksum"))) }},
		{"patched", func() error {
			if o := clitest.Run(ctx, "patch", module); o.Status != 0 {
				return errors.New(o.String())
			}
			return nil
		}},
		{"renamed", func() error {
			main := filepath.Join(module, "main.go")
			source, err := os.ReadFile(main)
			return errors.Join(err, os.WriteFile(main, bytes.ReplaceAll(source, []byte(`"checksum"`), []byte(`"digest"`)), 0o600))
		}},
	} {
		images[step.image] = filepath.Join(imageDir, step.image)
		if err := step.edit(); err != nil {
			return nil, fmt.Errorf("preparing image %s: %w", step.image, err)
		}
		if err := rig.Build(ctx, module, images[step.image]); err != nil {
			return nil, err
		}
	}
	return images, nil
})

// runExample runs the site's pods as processes of the example controller. onLine, if set, gets their logs.
func (s *site) runExample(onLine func(*kubelet.Process, string)) *kubelet.Kubelet {
	s.Helper()
	s.plane.RequireControllerManager(s.T)
	images, err := exampleImages()
	s.must(err)
	node, err := kubelet.Start(s.plane, kubelet.Options{Namespace: s.Namespace, Images: images, ReadyLine: rig.ReadyLine, OnLine: onLine})
	s.must(err)
	s.Cleanup(func() { s.must(node.Stop()) })
	return node
}

// pretendToRun reports every pod of the site, present and future, as running and ready. It starts no process.
func (s *site) pretendToRun() {
	s.Helper()
	s.plane.RequireControllerManager(s.T)
	pods := s.client.CoreV1().Pods(s.Namespace)
	var node sync.WaitGroup
	s.Cleanup(node.Wait)
	node.Go(func() {
		// What fails is tried again in the next round.
		wait.UntilWithContext(s.Context(), func(ctx context.Context) {
			list, err := pods.List(ctx, metav1.ListOptions{FieldSelector: "status.phase=Pending"})
			if err != nil {
				return
			}
			for _, pod := range list.Items {
				pod.Status.Phase = corev1.PodRunning
				pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}}
				for _, c := range pod.Spec.Containers {
					pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses,
						corev1.ContainerStatus{Name: c.Name, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}})
				}
				_, _ = pods.UpdateStatus(ctx, &pod, metav1.UpdateOptions{})
			}
		}, 200*time.Millisecond)
	})
}

// awaitPods waits until a Deployment has just that many pods and none of the old ones, and says that they run.
func (s *site) awaitPods(deployment string, count int, old ...string) (names []string) {
	s.Helper()
	s.plane.RequireControllerManager(s.T)
	pods := s.client.CoreV1().Pods(s.Namespace)
	s.await("the pods of "+deployment, func() bool {
		list, err := pods.List(s.Context(), metav1.ListOptions{LabelSelector: "pod-template-hash,app=" + deployment})
		s.must(err)
		names = nil
		running := true
		for _, pod := range list.Items {
			if names = append(names, pod.Name); pod.Status.Phase != corev1.PodRunning {
				running = false
				// What fails is tried again in the next round.
				_, _ = pods.Patch(s.Context(), pod.Name, types.MergePatchType,
					[]byte(`{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}`), metav1.PatchOptions{}, "status")
			}
		}
		return running && len(names) == count && !slices.ContainsFunc(names, func(name string) bool { return slices.Contains(old, name) })
	})
	return names
}

func (s *site) awaitRollout() {
	s.Helper()
	s.kubectl("", "rollout status statefulset/ctl --timeout 3m").Expect(s.T, 0)
}
