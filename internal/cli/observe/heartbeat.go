package observe

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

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
	if len(k.memberPods()) == 0 {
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
