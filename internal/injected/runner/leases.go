package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"

	"github.com/everyshard/everyshard/internal/injected/label"
	"github.com/everyshard/everyshard/internal/injected/machine"
	"github.com/everyshard/everyshard/internal/injected/report"
)

// Leases makes the requests for the Leases of one namespace.
type Leases[L any] struct {
	client  coordinationclient.LeaseInterface
	codec   Codec[L]
	timings machine.Timings
}

// NewLeases returns a client that shares the connection of a clientset.
func NewLeases[L any](clientset kubernetes.Interface, namespace string, codec Codec[L], timings machine.Timings) Leases[L] {
	client := clientset.CoordinationV1()
	if restClient, ok := client.RESTClient().(*rest.RESTClient); ok && restClient != nil {
		client = coordinationclient.New(selfPaced{restClient})
	}
	return Leases[L]{client.Leases(namespace), codec, timings}
}

// selfPaced leaves the pacing of requests to the state machine. It bypasses the rate
// limiter, or a heartbeat would queue behind the reconcilers' backlog. And it turns
// off client-go's retries, because a write that is sent again after a wait is stale by then.
type selfPaced struct{ rest.Interface }

func (c selfPaced) Get() *rest.Request    { return c.Interface.Get().Throttle(nil).MaxRetries(0) }
func (c selfPaced) Put() *rest.Request    { return c.Interface.Put().Throttle(nil).MaxRetries(0) }
func (c selfPaced) Delete() *rest.Request { return c.Interface.Delete().Throttle(nil).MaxRetries(0) }
func (c selfPaced) Post() *rest.Request   { return c.Interface.Post().Throttle(nil).MaxRetries(0) }

// Do makes a read, a write or a deletion. marks may be nil.
func (c Leases[L]) Do(ctx context.Context, request machine.Request[L], marks func(context.Context) string) (machine.Answered[L], error) {
	var text string
	if marks != nil {
		text = marks(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, request.Timeout)
	defer cancel()

	answer := machine.Answered[L]{Name: request.Name}
	switch object, err := c.send(ctx, request, text); {
	case request.Verb == machine.Delete && err == nil, request.Verb != machine.Write && apierrors.IsNotFound(err):
		answer.Lease = c.codec.Missing(request.Name, "")
	case err == nil:
		answer.Lease = c.codec.Decode(object)
	case request.Verb != machine.Read && (apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || request.Base != nil && apierrors.IsNotFound(err)):
		answer.Outcome = machine.Conflict
	default:
		seconds, _ := apierrors.SuggestsClientDelay(err)
		answer.Outcome, answer.RetryAfter, answer.OverQuota = failureOf(err), time.Duration(seconds)*time.Second, report.IsOverQuota(err)
		return answer, err
	}
	return answer, nil
}

func (c Leases[L]) send(ctx context.Context, request machine.Request[L], marks string) (*coordinationv1.Lease, error) {
	switch request.Verb {
	case machine.Read:
		return c.client.Get(ctx, request.Name, metav1.GetOptions{})
	case machine.Delete:
		version := request.Base.GetResourceVersion()
		return nil, c.client.Delete(ctx, request.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &version}})
	}

	object := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: request.Name}}
	base, exists := request.Base.(*coordinationv1.Lease)
	if exists {
		// The copy keeps the UID as well as the resource version. Without the UID, an
		// update of a deleted Lease would create it again, with its stale claims.
		object = base.DeepCopy()
	}
	switch err := c.codec.Encode(request.Lease, marks, object); {
	case err != nil:
		return nil, err
	case exists:
		return c.client.Update(ctx, object, metav1.UpdateOptions{FieldManager: label.Value})
	}
	return c.client.Create(ctx, object, metav1.CreateOptions{FieldManager: label.Value})
}

func failureOf(err error) machine.Outcome {
	switch {
	case apierrors.IsTooManyRequests(err):
		return machine.Throttled
	case apierrors.IsForbidden(err) || errors.Is(err, ErrUnorderedVersions):
		return machine.Forbidden
	case apierrors.IsBadRequest(err) || apierrors.IsInvalid(err) || apierrors.IsRequestEntityTooLargeError(err):
		return machine.Refused
	}
	return machine.Failed
}

// List returns every Lease, and the resource version to watch from.
func (c Leases[L]) List(ctx context.Context, timeout time.Duration) (listed machine.Listed[L], resourceVersion string, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	list, err := c.list(ctx, metav1.ListOptions{})
	if err != nil {
		return machine.Listed[L]{Outcome: failureOf(err)}, "", err
	}
	listed.ResourceVersion = machine.ParseVersion(list.ResourceVersion)
	for i := range list.Items {
		listed.Leases = append(listed.Leases, c.codec.Decode(&list.Items[i]))
	}
	return listed, list.ResourceVersion, nil
}

func (c Leases[L]) list(ctx context.Context, options metav1.ListOptions) (*coordinationv1.LeaseList, error) {
	list, err := c.client.List(ctx, options)
	if err == nil && !machine.IsOrdered(list.ResourceVersion) {
		return nil, fmt.Errorf("%w, such as %q", ErrUnorderedVersions, list.ResourceVersion)
	}
	return list, err
}

// follow sends the changes of the named Lease, or else of every Lease since a list. It goes on
// until the context ends, or until the server no longer has the changes since that list.
func (c Leases[L]) follow(ctx context.Context, name, resourceVersion string, events chan<- machine.Event) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// An event is sent on this context and not on a watch's, so that none is dropped when one watch gives way to the next.
	handle := func(event watch.Event) {
		object, ok := event.Object.(*coordinationv1.Lease)
		if !ok || name != "" && object.Name != name {
			return
		}
		switch resourceVersion = object.ResourceVersion; event.Type {
		case watch.Added, watch.Modified:
			Send[machine.Event](ctx, events, machine.Watched[L]{Lease: c.codec.Decode(object)})
		case watch.Deleted:
			Send[machine.Event](ctx, events, machine.Watched[L]{Lease: c.codec.Missing(object.Name, resourceVersion)})
		}
	}
	keepWatching(ctx, c.timings.RetryPeriod, func(lifetime context.Context) error {
		options := metav1.ListOptions{ResourceVersion: resourceVersion, AllowWatchBookmarks: true}
		if name != "" {
			options = selectOne(name)
		}
		w, err := c.client.Watch(lifetime, options)
		if err == nil {
			err = consume(lifetime, w, handle)
		}
		if name == "" && (apierrors.IsResourceExpired(err) || apierrors.IsGone(err)) {
			Send[machine.Event](ctx, events, machine.WatchExpired{})
			cancel()
		}
		return err
	})
}
