package runner

import (
	"cmp"
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

// ErrUnorderedVersions is the error of a list from a server whose resource versions are not
// numbers. A process could not tell there whether its watch has caught up with its own writes.
var ErrUnorderedVersions = errors.New("the API server's resource versions are not numbers")

// refusalsBelieved is how many times a Role must seem to lack list or watch.
const refusalsBelieved = 3

// CheckAccess returns an error if the process cannot follow the Leases. An API server that is starting forbids
// everything, so a refusal is believed only while the named Lease may be read, which is what an unpatched
// elector needs. Otherwise waiting loses nothing, and it goes on for the renew deadline.
func (c Leases[L]) CheckAccess(ctx context.Context, lease string) error {
	var listed bool
	var last error
	var refusals int
	err := wait.PollUntilContextTimeout(ctx, c.timings.RetryPeriod/10, c.timings.RenewDeadline, true, func(ctx context.Context) (bool, error) {
		var err error
		if !listed {
			_, err = c.list(ctx, selectOne(lease))
			listed = err == nil
		}
		if listed {
			err = c.tryWatch(ctx, lease)
		}
		if err == nil || ctx.Err() == nil {
			last = err
		}
		if apierrors.IsForbidden(err) && c.mayRead(ctx, lease) {
			refusals++
		}
		return err == nil || errors.Is(err, ErrUnorderedVersions) || refusals == refusalsBelieved, nil
	})
	return cmp.Or(last, err)
}

func (c Leases[L]) tryWatch(ctx context.Context, lease string) error {
	w, err := c.client.Watch(ctx, selectOne(lease))
	if err == nil {
		w.Stop()
	}
	return err
}

func (c Leases[L]) mayRead(ctx context.Context, lease string) bool {
	_, err := c.client.Get(ctx, lease, metav1.GetOptions{})
	return err == nil || apierrors.IsNotFound(err)
}
