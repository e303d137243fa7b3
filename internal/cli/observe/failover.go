package observe

import (
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	t := target{set: set, pods: pods, sources: workload.NewSources(client.CoreV1())}
	fleets, _, err := readKnative(ctx, client, t, "")
	if err != nil {
		return err
	}
	if len(fleets) == 0 && runsArgoCD(set) {
		return requireFenced(ctx, client, t)
	} else if len(fleets) == 0 {
		return fmt.Errorf("no container sets %s, so the pods are neither Argo CD's nor in Knative's StatefulSet mode, which alone have failover", compat.EnvControllerOrdinal)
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

var (
	errNoPods   = errors.New("the StatefulSet has no pod that could show its image to be patched: scale it up first")
	errDisabled = fmt.Errorf("the pod template sets %s, so new pods act as unpatched ones: remove it first", compat.EnvDisable)
)

func errOutside(lack string, pods []string) error {
	return fmt.Errorf("every pod must be running and patched, and %s %s: give the pods RBAC permission for Leases (enable without --failover), roll out a patched image, and try again",
		lack, listed("pod", pods))
}

func (k *knative) requireMembers() error {
	if len(k.instances) == 0 {
		return errNoPods
	}
	if k.template.options.Disable {
		return errDisabled
	}
	var outside []string
	for _, s := range k.instances {
		if m := k.liveMember(s); m == nil || m.State != ordinal.Running {
			outside = append(outside, fmt.Sprintf("%s (%s)", s.name, s.status))
		}
	}
	if len(outside) > 0 {
		return errOutside("everyshard's Lease lacks", outside)
	}
	instances := make([]instance, len(k.instances))
	for i, s := range k.instances {
		instances[i] = s.instance
	}
	return requireImage(k.set, k.container, instances)
}

// requireImage refuses a template that may be on its way back to stock. An admission
// webhook may rewrite a pod's image, so a differing one counts only in an older revision.
func requireImage(set *appsv1.StatefulSet, container string, instances []instance) error {
	image := workload.Container(&set.Spec.Template.Spec, container).Image
	for _, s := range instances {
		current := set.Status.ObservedGeneration == set.Generation && s.pod.Labels[appsv1.StatefulSetRevisionLabel] == set.Status.UpdateRevision
		if !current && workload.Container(&s.pod.Spec, container).Image != image {
			return fmt.Errorf("pod %s does not run the template's image %q yet, which may be unpatched: finish the rollout first", s.name, image)
		}
	}
	return nil
}

// requireFenced needs no wait: a slot counts only if it was written after its pod's container started.
func requireFenced(ctx context.Context, client kubernetes.Interface, t target) error {
	container := argoContainer(&t.set.Spec.Template.Spec, workload.IsArgoCD).Name
	template, instances := t.templateInstance(ctx, container, 0), t.instances(ctx, container)
	if disabled, _ := compat.ArgoDisabled(template.env.Get); disabled {
		return errDisabled
	} else if compat.ArgoShardIsSet(template.env.Get(compat.ArgoShardVariable)) {
		return fmt.Errorf("the pod template sets %s, so other workloads may run unpatched shards: once all are patched, set %s in each yourself", compat.ArgoShardVariable, compat.EnvFailover)
	} else if len(instances) == 0 {
		return errNoPods
	}
	all, err := workload.ListAll[*coordinationv1.Lease](ctx, client.CoordinationV1().Leases(t.set.Namespace).List, metav1.ListOptions{})
	if err != nil {
		return err
	}
	a := &argo{Fleet: newFleet(t.set, container)}
	a.readFence(all, time.Now())
	if err := a.addPods(instances, container); err != nil {
		return err
	}
	var outside []string
	for _, p := range a.pods {
		if p.member == nil {
			outside = append(outside, fmt.Sprintf("%s (%s)", p.name, p.status))
		}
	}
	if len(outside) > 0 {
		return errOutside("everyshard's Leases lack", outside)
	}
	return requireImage(t.set, container, instances)
}
