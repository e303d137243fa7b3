package status

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

const recordPollInterval = 250 * time.Millisecond

// periods returns the longest retry period and renew deadline among the members.
func periods(record *ordinal.Record) (retry, renew time.Duration) {
	for _, m := range record.Members {
		retry, renew = max(retry, time.Duration(m.Timings.RetryPeriod)), max(renew, time.Duration(m.Timings.RenewDeadline))
	}
	return retry, renew
}

// awaitRecord rereads the fleet's record until done accepts it, and reports whether that happened in time.
func awaitRecord(ctx context.Context, client kubernetes.Interface, k *knative, limit time.Duration, done func(*ordinal.Record) bool) (bool, error) {
	err := wait.PollUntilContextTimeout(ctx, recordPollInterval, limit, false, func(context.Context) (bool, error) {
		lease, err := client.CoordinationV1().Leases(k.namespace).Get(ctx, k.lease.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		record, err := decodeRecord(lease)
		return err == nil && done(record), err
	})
	// The poll's own timeout is the bare error; a request's is wrapped.
	if errors.Is(err, context.DeadlineExceeded) && errors.Unwrap(err) == nil && ctx.Err() == nil {
		return false, nil
	}
	return err == nil, err
}

// isStalled reports whether running pods have all stopped writing the record.
// Members find each other silent, but nobody is left to say it of the last.
// The Lease's timestamp, from another clock, only decides whether to look.
func (o *Observer) isStalled(ctx context.Context, k *knative) (bool, error) {
	if !slices.ContainsFunc(k.seats, func(s knativeSeat) bool { return k.liveMember(s) != nil }) {
		return false, nil
	}
	if o.stalled[k.lease.UID] == k.lease.ResourceVersion {
		return true, nil
	}
	retry, renew := periods(k.record)
	if renewed := k.lease.Spec.RenewTime; renewed != nil && time.Since(renewed.Time) < renew {
		return false, nil
	}
	moved, err := awaitRecord(ctx, o.Connection.Client, k, min(2*retry, renew), func(now *ordinal.Record) bool {
		return now.Epoch != k.record.Epoch || now.Serial != k.record.Serial
	})
	if moved || err != nil {
		return false, err
	}
	if o.stalled == nil {
		o.stalled = map[types.UID]string{}
	}
	o.stalled[k.lease.UID] = k.lease.ResourceVersion
	return true, nil
}

// RequirePatched returns an error unless every pod of set is a patched member.
// An entry may outlive its process, so it waits to see each member write, which
// takes up to a retry period.
func RequirePatched(ctx context.Context, client kubernetes.Interface, set *appsv1.StatefulSet, progress func(message string)) error {
	pods, err := workload.Pods(ctx, client, set)
	if err != nil {
		return err
	}
	fleets, err := readKnative(ctx, client, target{set: set, pods: pods, sources: workload.NewSources(client.CoreV1())}, "")
	if err != nil {
		return err
	}
	if len(fleets) == 0 {
		return fmt.Errorf("no container sets %s, so no pod is a patched member", compat.EnvControllerOrdinal)
	}
	for _, k := range fleets {
		if err := k.requireMembers(); err != nil {
			return err
		}
	}
	progress("Waiting to see every pod write the record.")
	for _, k := range fleets {
		var quiet []string
		_, renew := periods(k.record)
		written, err := awaitRecord(ctx, client, k, renew, func(now *ordinal.Record) bool {
			quiet = nil
			for _, s := range k.seats {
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
			return fmt.Errorf("in %s, Lease %s had no write from %s, so not every pod is a patched member: see everyshard status", renew, k.lease.Name, listed("pod", quiet))
		}
	}
	return nil
}

func (k *knative) requireMembers() error {
	if len(k.seats) == 0 {
		return errors.New("the StatefulSet has no pod that could show its image to be patched: scale it up first")
	}
	if k.template.options.Disable {
		return fmt.Errorf("the pod template sets %s, so new pods act as stock: remove it first", compat.EnvDisable)
	}
	var outside []string
	for _, s := range k.seats {
		if m := k.liveMember(s); m == nil || m.State != ordinal.Running {
			outside = append(outside, fmt.Sprintf("%s (%s)", s.name, s.status))
		}
	}
	if len(outside) > 0 {
		return fmt.Errorf("every pod must be a patched member, and the record lacks %s: roll out a patched image, let the pods use Leases (enable without --failover), and try again",
			listed("pod", outside))
	}
	// The template may be on its way back to stock. An admission webhook may
	// rewrite a pod's image, so a differing one counts only in an older revision.
	image := workload.Container(&k.set.Spec.Template.Spec, k.container).Image
	for _, s := range k.seats {
		current := k.set.Status.ObservedGeneration == k.set.Generation && s.pod.Labels[appsv1.StatefulSetRevisionLabel] == k.set.Status.UpdateRevision
		if !current && workload.Container(&s.pod.Spec, k.container).Image != image {
			return fmt.Errorf("pod %s does not run the template's image %q yet, which may be stock: finish the rollout first", s.name, image)
		}
	}
	return nil
}
