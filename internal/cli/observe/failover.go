package observe

import (
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

// RequirePatched returns an error unless every pod of set is a patched member.
// An entry may outlive its process, so it waits to see each member write, which
// takes up to a retry period.
func RequirePatched(ctx context.Context, client kubernetes.Interface, set *appsv1.StatefulSet, progress func(message string)) error {
	pods, err := workload.Pods(ctx, client, set)
	if err != nil {
		return err
	}
	fleets, _, err := readKnative(ctx, client, target{set: set, pods: pods, sources: workload.NewSources(client.CoreV1())}, "")
	if err != nil {
		return err
	}
	if len(fleets) == 0 {
		return fmt.Errorf("no container sets %s, so the pods are not in Knative's StatefulSet mode, which alone has failover", compat.EnvControllerOrdinal)
	}
	for _, k := range fleets {
		if err := k.requireMembers(); err != nil {
			return err
		}
	}
	progress("Waiting to see every pod write its Lease, which shows that it is patched.")
	for _, k := range fleets {
		var quiet []string
		_, renew := periods(k.record)
		written, err := awaitRecord(ctx, client, k, renew, func(now *ordinal.Record) bool {
			quiet = nil
			for _, s := range k.instances {
				before, m := k.liveMember(s), now.Member(s.stateful.Ordinal)
				if m == nil || m.State != ordinal.Running || m.Nonce == "" || m.Nonce == before.Nonce && m.Beat == before.Beat {
					quiet = append(quiet, s.name)
				}
			}
			return len(quiet) == 0
		})
		if err != nil {
			return err
		}
		if !written {
			return fmt.Errorf("every pod must be running and patched, and for %s everyshard's Lease %s had no write from %s: see everyshard status", renew, k.lease.Name, listed("pod", quiet))
		}
	}
	return nil
}

func (k *knative) requireMembers() error {
	if len(k.instances) == 0 {
		return errors.New("the StatefulSet has no pod that could show its image to be patched: scale it up first")
	}
	if k.template.options.Disable {
		return fmt.Errorf("the pod template sets %s, so new pods act as unpatched ones: remove it first", compat.EnvDisable)
	}
	var outside []string
	for _, s := range k.instances {
		if m := k.liveMember(s); m == nil || m.State != ordinal.Running {
			outside = append(outside, fmt.Sprintf("%s (%s)", s.name, s.status))
		}
	}
	if len(outside) > 0 {
		return fmt.Errorf("every pod must be running and patched, and everyshard's Lease lacks %s: give the pods RBAC permission for Leases (enable without --failover), roll out a patched image, and try again",
			listed("pod", outside))
	}
	// The template may be on its way back to stock. An admission webhook may
	// rewrite a pod's image, so a differing one counts only in an older revision.
	image := workload.Container(&k.set.Spec.Template.Spec, k.container).Image
	for _, s := range k.instances {
		current := k.set.Status.ObservedGeneration == k.set.Generation && s.pod.Labels[appsv1.StatefulSetRevisionLabel] == k.set.Status.UpdateRevision
		if !current && workload.Container(&s.pod.Spec, k.container).Image != image {
			return fmt.Errorf("pod %s does not run the template's image %q yet, which may be unpatched: finish the rollout first", s.name, image)
		}
	}
	return nil
}
