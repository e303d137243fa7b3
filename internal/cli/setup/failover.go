package setup

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/cli/snapshot/read"
	"github.com/everyshard/everyshard/internal/cli/words"
	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

// requirePatched returns an error unless every pod of the workload is a patched member.
// A Deployment must be Argo CD's.
// An entry may outlive its process, so it waits to see each member write, which takes up to a retry period.
func requirePatched(ctx context.Context, client kubernetes.Interface, t target, progress func(message string)) error {
	set, sources := t.Workload, read.Sources(ctx, client)
	pods, err := read.Pods(ctx, client, set)
	if err != nil {
		return err
	}
	if t.Kind == workload.Deployment {
		return requireFenced(ctx, client, t, pods, sources)
	}
	controllers, _, err := read.Knative(ctx, client, set, pods, sources, "")
	switch {
	case err != nil:
		return err
	case len(controllers) == 0 && set.RunsArgoCD():
		return requireFenced(ctx, client, t, pods, sources)
	case len(controllers) == 0:
		return fmt.Errorf("no container sets %s, so the pods are neither Argo CD's nor in Knative's StatefulSet mode, which alone have failover", compat.EnvControllerOrdinal)
	}
	for _, c := range controllers {
		if len(c.Pods) == 0 {
			return errNoPods
		} else if c.Template.Options.Disable {
			return errDisabled
		}
		if err := requireMembers(t, set.Instances(pods, c.Name), "everyshard's Lease lacks", func(i int) bool {
			m := c.LiveMember(c.Pods[i])
			return m != nil && m.State == ordinal.Running
		}); err != nil {
			return err
		}
	}
	progress("Waiting to see every pod write its Lease, which shows that it is patched.")
	for _, c := range controllers {
		if err := awaitWrites(ctx, client, c); err != nil {
			return err
		}
	}
	return nil
}

var (
	errNoPods   = errors.New("the workload has no pod that could show its image to be patched: scale it up first")
	errDisabled = fmt.Errorf("the pod template sets %s, so new pods act as unpatched ones: remove it first", compat.EnvDisable)
)

func awaitWrites(ctx context.Context, client kubernetes.Interface, c *snapshot.Controller) error {
	var quiet []string
	_, renew := read.Periods(c.Record)
	written, err := read.AwaitRecord(ctx, client, c.Record, renew, func(now *ordinal.Record) bool {
		quiet = nil
		for _, pod := range c.Pods {
			before, m := c.LiveMember(pod), now.Member(pod.Stateful.Ordinal)
			if m == nil || m.State != ordinal.Running || m.Nonce == "" || m.Nonce == before.Nonce && m.Beat == before.Beat {
				quiet = append(quiet, pod.Name)
			}
		}
		return len(quiet) == 0
	})
	if err != nil || written {
		return err
	}
	return fmt.Errorf("every pod must be running and patched, and for %s everyshard's Lease %s had no write from %s: see everyshard status", renew, c.Record.Lease.Name, words.Listed("pod", quiet))
}

// requireFenced needs no wait: a slot counts only if it was written after its pod's container started.
func requireFenced(ctx context.Context, client kubernetes.Interface, t target, pods []workload.Pod, sources workload.Sources) error {
	container := t.ArgoContainers()[0]
	env, instances := sources.Env(t.FromTemplate(container, 0)), t.Instances(pods, container)
	if disabled, _ := compat.ArgoDisabled(env.Get); disabled {
		return errDisabled
	} else if compat.ArgoShardIsSet(env.Get(compat.ArgoShardVariable)) {
		return fmt.Errorf("the pod template sets %s, so other workloads may run unpatched shards: once all are patched, set %s in each yourself", compat.ArgoShardVariable, compat.EnvFailover)
	} else if len(instances) == 0 {
		return errNoPods
	}
	all, err := read.Leases(ctx, client, t.Namespace, metav1.ListOptions{})
	if err != nil {
		return err
	}
	leases := snapshot.NewLeases(t.Namespace, all, time.Now())
	if _, err := snapshot.NewArgoPods(instances, sources); err != nil {
		return err
	}
	return requireMembers(t, instances, "everyshard's Leases lack", func(i int) bool { return leases.FenceSlot(instances[i]) != nil })
}

// requireMembers refuses pods that are no members, and a template that may be on its way back to an unpatched image.
func requireMembers(t target, pods []workload.Instance, lack string, isMember func(i int) bool) error {
	var outside []string
	for i, pod := range pods {
		if !isMember(i) {
			outside = append(outside, fmt.Sprintf("%s (%s)", pod.Name, pod.Status))
		}
	}
	if len(outside) > 0 {
		return fmt.Errorf("every pod must be running and patched, and %s %s: give the pods RBAC permission for Leases (enable without --failover), roll out a patched image, and try again",
			lack, words.Listed("pod", outside))
	}
	for _, pod := range pods {
		// An admission webhook may rewrite a pod's image, so a differing one counts only in an older revision.
		if image := workload.Container(&t.Template.Spec, pod.Container.Name).Image; !t.isCurrent(pod.Pod) && pod.Container.Image != image {
			return fmt.Errorf("pod %s does not run the template's image %q yet, which may be unpatched: finish the rollout first", pod.Name, image)
		}
	}
	return nil
}
