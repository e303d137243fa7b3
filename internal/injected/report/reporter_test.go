package report

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/everyshard/everyshard/internal/injected/gate"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

const minute = ordinal.Time(time.Minute)

var timings = ordinal.Timings{
	RetryPeriod: ordinal.Duration(10 * time.Second), RenewDeadline: ordinal.Duration(40 * time.Second),
	LeaseDuration: ordinal.Duration(time.Minute), AbsenceGrace: ordinal.Duration(5 * time.Minute),
}

// witness is the reporter of pod ctl-0, and what it has reported.
type witness struct {
	*Reporter
	lines          []string
	unowned, stuck int
}

type gauges struct {
	noMetrics
	witness *witness
}

func (g gauges) Buckets(_, unowned int) { g.witness.unowned = unowned }
func (g gauges) Stuck(reconciles int)   { g.witness.stuck = reconciles }

func newWitness() *witness {
	w := new(witness)
	note := func(line string) { w.lines = append(w.lines, line) }
	w.Reporter = New(Logger{Info: func(string) {}, Warn: note, Error: note}, "ns", ordinal.FleetID{StatefulSet: "ctl", Component: "c"}, ordinal.Config{Timings: timings})
	w.meter.Metrics = gauges{witness: w}
	return w
}

// want requires one line for each text since it was last called.
func (w *witness) want(t *testing.T, texts ...string) {
	t.Helper()
	if !slices.EqualFunc(w.lines, texts, strings.Contains) {
		t.Errorf("got the lines %q, want lines with %q", w.lines, texts)
	}
	w.lines = nil
}

// step reports a state in which ctl-0 has the given phases, and holds every bucket but that of a departed ctl-1.
func (w *witness) step(now ordinal.Time, losses int, phases ...ordinal.Phase) {
	names := ordinal.Names{Buckets: 3}
	member := ordinal.Member{Pod: "ctl-0", State: ordinal.Running, Timings: timings, Wants: names, Count: ordinal.Count{Source: ordinal.Inferred}}
	gone := member
	gone.Pod, gone.Ordinal, gone.State = "ctl-1", 1, ordinal.Left
	record := &ordinal.Record{Names: names, Holders: []int{0, ordinal.Nobody, 0}, Members: []ordinal.Member{member, gone}}
	w.Update(now, ordinal.Output{Names: names, Phases: phases}, ordinal.Status{Lease: ordinal.Snapshot{Record: record}, Renewed: true, Losses: losses})
}

// test/fleet draws most of these from a real API server.
func TestFailedRequestsAreToldApart(t *testing.T) {
	leases, kind := schema.GroupResource{Resource: "leases"}, schema.GroupKind{Kind: "Lease"}
	forbidden := func(why string) *apierrors.StatusError { return apierrors.NewForbidden(leases, "l", errors.New(why)) }
	terminating := forbidden("unable to create new content")
	terminating.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: corev1.NamespaceTerminatingCause}}

	for want, err := range map[string]error{
		"RBAC":                       forbidden(`User "u" cannot create resource "leases"`),
		"ResourceQuota":              forbidden("exceeded quota: q"),
		"namespace is being deleted": terminating,
		"admission policy":           forbidden("ValidatingAdmissionPolicy 'p' denied request: you cannot do that"),
		"or webhook refuses":         apierrors.NewBadRequest(`admission webhook "w" denied the request`),
		"webhook that is down":       apierrors.NewInternalError(errors.New(`failed calling webhook "w"`)),
		"too large":                  apierrors.NewInvalid(kind, "l", field.ErrorList{field.TooLong(field.NewPath("metadata"), "", 1)}),
		"API server refuses":         forbidden("for a reason of its own"),
		"FlowSchema":                 apierrors.NewTooManyRequests("later", 1),
		"cannot reach":               errors.New("connection refused"),
	} {
		w := newWitness()
		w.Answered(0, Attempt{Outcome: ordinal.Failed, Err: err})
		w.Answered(minute-1, Attempt{Outcome: ordinal.Failed, Err: err})
		if text := strings.Join(w.lines, ""); strings.Contains(text, "RBAC") != (want == "RBAC") || strings.Contains(text, "delete it") != (want == "too large") {
			t.Errorf("wrong advice for %v: %s", err, text)
		}
		w.want(t, want)
	}
}

func TestHoldupsAreNamedAndCounted(t *testing.T) {
	w := newWitness()
	holdups := []gate.Holdup{{Controller: "a", Task: "key 1", Age: time.Minute}, {Controller: "b", Task: "key 2", Age: time.Hour}}
	w.Holdups(0, holdups)
	w.Holdups(1, holdups)
	if w.want(t, `controller "b", key 2 has been running for 1h0m0s; in controller "a", key 1`); w.stuck != 2 {
		t.Errorf("%d are counted, want 2", w.stuck)
	}
	if w.Holdups(2, nil); w.stuck != 0 {
		t.Errorf("%d are counted after they returned", w.stuck)
	}
	w.Holdups(3, slices.Repeat(holdups, 4))
	w.want(t, "and 3 more")
}

func TestDrainingBucketCountsAsUnowned(t *testing.T) {
	for phase, want := range map[ordinal.Phase]int{ordinal.Active: 1, ordinal.Draining: 2, ordinal.Lapsed: 2} {
		w := newWitness()
		if w.step(0, 0, ordinal.Active, ordinal.Idle, phase); w.unowned != want {
			t.Errorf("phase %d: %d unowned, want %d", phase, w.unowned, want)
		}
	}
}

func TestRepeatedDeletionChangesTheAdvice(t *testing.T) {
	w := newWitness()
	step := func(now ordinal.Time, losses int) { w.step(now, losses, ordinal.Active, ordinal.Idle, ordinal.Active) }
	step(0, 0)
	step(minute, 1)
	w.want(t, "was deleted or replaced", "pod ctl-1 is gone. It could restart with an unpatched image, so no other pod takes its bucket for 5m0s; wait")
	step(4*minute, 2)
	w.want(t, "repeatedly", "exempt Leases with the label app.kubernetes.io/managed-by=everyshard")
	step(60*minute, 3)
	w.want(t, "was deleted or replaced", "; wait")
}

func TestUnreadableStatefulSetIsLoggedUntilItAnswers(t *testing.T) {
	w := newWitness()
	w.log.Info = w.log.Warn
	step := func(now ordinal.Time, stale bool) { w.Update(now, ordinal.Output{}, ordinal.Status{CountStale: stale}) }
	step(0, false)
	w.want(t)
	step(1, true)
	step(2, true)
	w.want(t, "can no longer read its StatefulSet")
	step(minute+1, true)
	w.want(t, "can no longer read its StatefulSet")
	step(minute+2, false)
	step(minute+3, false)
	w.want(t, "can read its StatefulSet again")
	step(minute+4, true)
	w.want(t, "can no longer read its StatefulSet")
}
