package member

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/everyshard/everyshard/internal/injected/leases"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

// CanWatchLeases returns why the process cannot follow its namespace's Leases, if it
// cannot. It keeps asking for the renew deadline, unless it is forbidden.
func (c LeaseConfig) CanWatchLeases(ctx context.Context) error {
	client, options := leaseClient(c.Client, c.Namespace), watchOptions("everyshard")
	var last error
	err := wait.PollUntilContextTimeout(ctx, c.Timings.RetryPeriod/10, c.Timings.RenewDeadline, true, func(ctx context.Context) (bool, error) {
		if _, last = client.List(ctx, options); last == nil {
			var w watch.Interface
			if w, last = client.Watch(ctx, options); last == nil {
				w.Stop()
			}
		}
		return last == nil || apierrors.IsForbidden(last), nil
	})
	if last != nil {
		return last
	}
	return err
}

// container returns what tells this container's processes from all others, or "" if the
// API server does not name the pod. A host name is not enough: pods on the host's network share one.
func (c LeaseConfig) container(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, c.Timings.RetryPeriod)
	defer cancel()
	review, err := c.Client.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return ""
	}
	uid := review.Status.UserInfo.Extra["authentication.kubernetes.io/pod-uid"]
	if len(uid) == 0 {
		return ""
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", []string{uid[0], c.Host, c.Fleet.Component, c.Fleet.Group}))
	return hex.EncodeToString(sum[:12])
}

// namespaceStore is the Leases of a namespace.
type namespaceStore struct {
	client  coordinationclient.LeaseInterface
	timings leases.Timings
}

// do sends a request. The error is set if the outcome is Failed.
func (s namespaceStore) do(ctx context.Context, request leases.Request) (leases.Answered, error) {
	ctx, cancel := context.WithTimeout(ctx, s.timings.RenewDeadline)
	defer cancel()
	answer := leases.Answered{Name: request.Lease.Name}
	switch object, err := s.send(ctx, request); {
	case err == nil:
		answer.Lease = decodeLease(object)
	case !request.Write && apierrors.IsNotFound(err):
		answer.Lease.Name = answer.Name
	case request.Write && lostRace(err, request.Lease.Exists()):
		answer.Outcome = leases.Conflict
	default:
		answer.Outcome = leases.Failed
		return answer, err
	}
	return answer, nil
}

func (s namespaceStore) send(ctx context.Context, request leases.Request) (*coordinationv1.Lease, error) {
	if !request.Write {
		return s.client.Get(ctx, request.Lease.Name, metav1.GetOptions{})
	}
	object, err := encodeLease(request.Lease, time.Now())
	switch {
	case err != nil:
		return nil, err
	case request.Lease.Exists():
		return s.client.Update(ctx, object, metav1.UpdateOptions{FieldManager: ordinal.ManagedBy})
	}
	return s.client.Create(ctx, object, metav1.CreateOptions{FieldManager: ordinal.ManagedBy})
}

// list also returns the resource version to watch from.
func (s namespaceStore) list(ctx context.Context) (leases.Listed, string, error) {
	ctx, cancel := context.WithTimeout(ctx, s.timings.RenewDeadline)
	defer cancel()
	list, err := s.client.List(ctx, metav1.ListOptions{})
	if err != nil {
		return leases.Listed{Failed: true}, "", err
	}
	listed := leases.Listed{Revision: revisionOf(list.ResourceVersion)}
	for i := range list.Items {
		listed.Leases = append(listed.Leases, decodeLease(&list.Items[i]))
	}
	return listed, list.ResourceVersion, nil
}

// follow sends every change since a list, until the context ends or the server no longer has them.
func (s namespaceStore) follow(ctx context.Context, version string, events chan<- leases.Event) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watchOnce := func(lifetime context.Context) error {
		w, err := s.client.Watch(lifetime, metav1.ListOptions{ResourceVersion: version, AllowWatchBookmarks: true})
		if err != nil {
			return err
		}
		return consume(lifetime, w, func(event watch.Event) {
			object, ok := event.Object.(*coordinationv1.Lease)
			if !ok {
				return
			}
			// An event is sent on the outer context, so that none is dropped when one watch gives way to the next.
			switch version = object.ResourceVersion; event.Type {
			case watch.Added, watch.Modified:
				send[leases.Event](ctx, events, leases.Watched{Lease: decodeLease(object)})
			case watch.Deleted:
				send[leases.Event](ctx, events, leases.Watched{Lease: leases.Lease{Name: object.Name, Revision: revisionOf(version)}})
			}
		})
	}
	keepWatching(ctx, s.timings.RetryPeriod, func(lifetime context.Context) error {
		err := watchOnce(lifetime)
		if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
			send[leases.Event](ctx, events, leases.WatchExpired{})
			cancel()
		}
		return err
	})
}
