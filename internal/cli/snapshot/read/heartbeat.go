package read

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

const recordPollInterval = 250 * time.Millisecond

// Periods returns the longest retry period and renew deadline among the members.
func Periods(record *snapshot.Record) (retry, renew time.Duration) {
	for _, m := range record.Members {
		retry, renew = max(retry, time.Duration(m.Timings.RetryPeriod)), max(renew, time.Duration(m.Timings.RenewDeadline))
	}
	return retry, renew
}

// AwaitRecord rereads a record until done accepts it, and reports whether that happened in time.
func AwaitRecord(ctx context.Context, client kubernetes.Interface, of *snapshot.Record, limit time.Duration, done func(*ordinal.Record) bool) (bool, error) {
	err := wait.PollUntilContextTimeout(ctx, recordPollInterval, limit, false, func(context.Context) (bool, error) {
		lease, err := client.CoordinationV1().Leases(of.Lease.Namespace).Get(ctx, of.Lease.Name, metav1.GetOptions{})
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
func (r *Reader) isStalled(ctx context.Context, c *snapshot.Controller) (bool, error) {
	if len(c.MemberPods()) == 0 {
		return false, nil
	}
	lease := c.Record.Lease
	if r.stalled[lease.UID] == lease.ResourceVersion {
		return true, nil
	}
	retry, renew := Periods(c.Record)
	if r.conn.ServerTime().Sub(c.Record.Written()) < renew {
		return false, nil
	}
	moved, err := AwaitRecord(ctx, r.client, c.Record, min(2*retry, renew), func(now *ordinal.Record) bool {
		return now.Epoch != c.Record.Epoch || now.Serial != c.Record.Serial
	})
	if moved || err != nil {
		return false, err
	}
	r.stalled[lease.UID] = lease.ResourceVersion
	return true, nil
}
