package member

import (
	"context"
	"errors"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/everyshard/everyshard/internal/injected/label"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
	"github.com/everyshard/everyshard/internal/injected/report"
)

// leaseObject is a Lease and what it was found to hold. Its zero value is a missing one.
type leaseObject struct {
	object   *coordinationv1.Lease
	snapshot ordinal.Snapshot
	// defect is why the content is corrupt or of an unknown version.
	defect error
}

func inspect(lease *coordinationv1.Lease) leaseObject {
	record, err := ordinal.Decode(lease.Annotations[ordinal.RecordAnnotation])
	content := ordinal.Valid
	if errors.Is(err, ordinal.ErrUnknownVersion) {
		content = ordinal.UnknownVersion
	} else if err != nil {
		content = ordinal.Corrupt
	}
	return leaseObject{lease, ordinal.Snapshot{Content: content, Revision: lease.ResourceVersion, Record: record}, err}
}

// answer is the end of a request.
type answer struct {
	outcome ordinal.Outcome
	// lease is set if the outcome is OK, and err if it is not.
	lease leaseObject
	err   error
}

func (a answer) event() ordinal.Answered {
	seconds, _ := apierrors.SuggestsClientDelay(a.err)
	return ordinal.Answered{Outcome: a.outcome, Lease: a.lease.snapshot, RetryAfter: time.Duration(seconds) * time.Second}
}

func (a answer) attempt() report.Attempt {
	return report.Attempt{Outcome: a.outcome, Err: a.err, Content: a.lease.snapshot.Content, Defect: a.lease.defect}
}

// leaseStore keeps the record in a Lease.
type leaseStore struct {
	client coordinationclient.LeaseInterface
	fleet  ordinal.FleetID
	name   string
	period time.Duration
}

func newLeaseStore(c Config) *leaseStore {
	return &leaseStore{
		client: leaseClient(c.Client, c.Namespace), fleet: c.Fleet, name: c.Fleet.LeaseName(),
		period: time.Duration(c.Pod.Timings.RetryPeriod),
	}
}

// do sends a request. base is the Lease of the request's base, and marks the new value of [marksAnnotation], if any.
func (s *leaseStore) do(ctx context.Context, request *ordinal.Request, base leaseObject, marks string) answer {
	ctx, cancel := context.WithTimeout(ctx, request.Timeout)
	defer cancel()

	var lease *coordinationv1.Lease
	var err error
	if request.Write == nil {
		if lease, err = s.client.Get(ctx, s.name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			return answer{outcome: ordinal.OK}
		}
	} else {
		lease, err = s.write(ctx, request.Write, base.object, marks)
	}

	switch {
	case err == nil:
		return answer{outcome: ordinal.OK, lease: inspect(lease)}
	case request.Write != nil && lostRace(err, base.object != nil):
		return answer{outcome: ordinal.Conflict, err: err}
	case apierrors.IsTooManyRequests(err):
		return answer{outcome: ordinal.Throttled, err: err}
	case apierrors.IsForbidden(err):
		return answer{outcome: ordinal.Forbidden, err: err}
	case apierrors.IsBadRequest(err) || apierrors.IsInvalid(err) || apierrors.IsRequestEntityTooLargeError(err):
		return answer{outcome: ordinal.Refused, err: err}
	}
	return answer{outcome: ordinal.Failed, err: err}
}

func (s *leaseStore) write(ctx context.Context, record *ordinal.Record, base *coordinationv1.Lease, marks string) (*coordinationv1.Lease, error) {
	text, err := record.Encode()
	if err != nil {
		return nil, fmt.Errorf("encoding the record: %w", err)
	}
	// The copy keeps the UID as well as the resource version. Without the UID, an
	// update of a deleted Lease would create it again, stale claims and all.
	lease := base.DeepCopy()
	if lease == nil {
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: s.name}}
	}
	metav1.SetMetaDataLabel(&lease.ObjectMeta, label.Key, label.Value)
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, ordinal.RecordAnnotation, text)
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, ordinal.StatefulSetAnnotation, s.fleet.StatefulSet)
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, ordinal.ComponentAnnotation, s.fleet.Component)
	if s.fleet.Group != "" {
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, ordinal.GroupAnnotation, s.fleet.Group)
	}
	if marks != "" {
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, marksAnnotation, marks)
	}
	// For people: no member reads it.
	lease.Spec.RenewTime = &metav1.MicroTime{Time: time.Now()}

	if base == nil {
		return s.client.Create(ctx, lease, metav1.CreateOptions{FieldManager: label.Value})
	}
	return s.client.Update(ctx, lease, metav1.UpdateOptions{FieldManager: label.Value})
}

// follow sends every change of the Lease until the context ends. Without it the
// protocol is as safe, and a handoff takes up to two retry periods.
func (s *leaseStore) follow(ctx context.Context, changes chan<- leaseObject) {
	keepWatching(ctx, s.period, func(ctx context.Context) error {
		w, err := s.client.Watch(ctx, watchOptions(s.name))
		if err != nil {
			return err
		}
		return consume(ctx, w, func(event watch.Event) {
			lease, ok := event.Object.(*coordinationv1.Lease)
			switch {
			case !ok || lease.Name != s.name:
			case event.Type == watch.Deleted:
				send(ctx, changes, leaseObject{})
			default:
				send(ctx, changes, inspect(lease))
			}
		})
	})
}
