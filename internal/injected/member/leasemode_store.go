package member

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/everyshard/everyshard/internal/injected/label"
	"github.com/everyshard/everyshard/internal/injected/leases"
)

// containerOf returns what tells this container's processes from all others, given what tells
// the containers of one pod apart; or "" if the API server has not named the pod.
func containerOf(pod corev1.ObjectReference, names ...string) string {
	if pod.UID == "" {
		return ""
	}
	return digest(append([]string{string(pod.UID)}, names...)...)
}

func digest(names ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", names))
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
	case request.Delete && err == nil, !request.Write && apierrors.IsNotFound(err):
		answer.Lease.Name = answer.Name
	case err == nil:
		answer.Lease = decodeLease(object)
	case (request.Write || request.Delete) && lostRace(err, request.Lease.Exists()):
		answer.Outcome = leases.Conflict
	default:
		answer.Outcome = leases.Failed
		return answer, err
	}
	return answer, nil
}

func (s namespaceStore) send(ctx context.Context, request leases.Request) (*coordinationv1.Lease, error) {
	if request.Delete {
		version := request.Lease.Object.GetResourceVersion()
		return nil, s.client.Delete(ctx, request.Lease.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &version}})
	}
	if !request.Write {
		return s.client.Get(ctx, request.Lease.Name, metav1.GetOptions{})
	}
	object, err := encodeLease(request.Lease, time.Now())
	switch {
	case err != nil:
		return nil, err
	case request.Lease.Exists():
		return s.client.Update(ctx, object, metav1.UpdateOptions{FieldManager: label.Value})
	}
	return s.client.Create(ctx, object, metav1.CreateOptions{FieldManager: label.Value})
}

// list also returns the resource version to watch from.
func (s namespaceStore) list(ctx context.Context) (leases.Listed, string, error) {
	ctx, cancel := context.WithTimeout(ctx, s.timings.RenewDeadline)
	defer cancel()
	list, err := s.client.List(ctx, metav1.ListOptions{})
	if err != nil {
		return leases.Listed{Failed: true, Forbidden: apierrors.IsForbidden(err)}, "", err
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
