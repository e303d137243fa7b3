package statefulset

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

	"github.com/everyshard/everyshard/internal/injected/drain"
	"github.com/everyshard/everyshard/internal/injected/machine"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
	"github.com/everyshard/everyshard/internal/injected/report"
)

const minute = time.Minute

var pod = ordinal.Config{Timings: machine.Timings{RetryPeriod: 10 * time.Second, RenewDeadline: 40 * time.Second, LeaseDuration: time.Minute}, AbsenceGrace: 5 * time.Minute}

// witness is the reporter of pod ctl-0, and what it has reported.
type witness struct {
	*reporter
	lines          []string
	unowned, stuck int
}

type gauges struct {
	report.Metrics
	witness *witness
}

func (g gauges) Units(_, unowned int) { g.witness.unowned = unowned }
func (g gauges) Stuck(reconciles int) { g.witness.stuck = reconciles }

func newWitness() *witness {
	w := new(witness)
	note := func(line string) { w.lines = append(w.lines, line) }
	config := Config{Namespace: "ns", Fleet: ordinal.FleetID{StatefulSet: "ctl", Component: "c"}, Pod: pod}
	w.reporter = newReporter(config, report.Logger{Info: func(string) {}, Warn: note, Error: note}, gauges{report.NoMetrics, w})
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
func (w *witness) step(now time.Duration, losses int, phases ...machine.Phase) {
	names := ordinal.Names{Buckets: 3}
	member := ordinal.Member{Pod: "ctl-0", State: ordinal.Running, Timings: pod.StoredTimings(), Wants: names, Count: ordinal.Count{Source: ordinal.Inferred}}
	gone := member
	gone.Pod, gone.Ordinal, gone.State = "ctl-1", 1, ordinal.Left
	record := &ordinal.Record{Names: names, Holders: []int{0, ordinal.Nobody, 0}, Members: []ordinal.Member{member, gone}}
	var grant machine.Grant[int]
	for b, phase := range phases {
		grant.Add(b, phase)
	}
	w.reportStep(now, names, grant, ordinal.Status{Phases: phases, Lease: ordinal.Snapshot{Record: record}, Renewed: true, Losses: losses})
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
		w.ReportRequest(0, ordinal.Request{}, machine.Failed, err)
		w.ReportRequest(minute-1, ordinal.Request{}, machine.Failed, err)
		if text := strings.Join(w.lines, ""); strings.Contains(text, "RBAC") != (want == "RBAC") || strings.Contains(text, "delete it") != (want == "too large") {
			t.Errorf("wrong advice for %v: %s", err, text)
		}
		w.want(t, want)
	}
}

func TestHoldupsAreNamedAndCounted(t *testing.T) {
	w := newWitness()
	holdups := []drain.Holdup{{Key: drain.Key{Controller: "a", Name: "key 1"}, Age: time.Minute}, {Key: drain.Key{Controller: "b", Name: "key 2"}, Age: time.Hour}}
	w.ReportHoldups(0, holdups)
	w.ReportHoldups(1, holdups)
	if w.want(t, `controller "b", key 2 has been running for 1h0m0s; in controller "a", key 1`); w.stuck != 2 {
		t.Errorf("%d are counted, want 2", w.stuck)
	}
	if w.ReportHoldups(2, nil); w.stuck != 0 {
		t.Errorf("%d are counted after they returned", w.stuck)
	}
	w.ReportHoldups(3, slices.Repeat(holdups, 4))
	w.want(t, "and 3 more")
}

func TestDrainingBucketCountsAsUnowned(t *testing.T) {
	for phase, want := range map[machine.Phase]int{machine.Active: 1, machine.Draining: 2, machine.Lapsed: 2} {
		w := newWitness()
		if w.step(0, 0, machine.Active, machine.Idle, phase); w.unowned != want {
			t.Errorf("phase %d: %d unowned, want %d", phase, w.unowned, want)
		}
	}
}

func TestRepeatedDeletionChangesTheAdvice(t *testing.T) {
	w := newWitness()
	step := func(now time.Duration, losses int) { w.step(now, losses, machine.Active, machine.Idle, machine.Active) }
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
	w.Info = w.Warn
	step := func(now time.Duration, stale bool) {
		w.reportStep(now, ordinal.Names{}, machine.Grant[int]{}, ordinal.Status{CountStale: stale})
	}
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

func TestBucketsCountAsUnownedOnceTheirHolderMissesItsHeartbeats(t *testing.T) {
	names := ordinal.Names{Buckets: 3}
	self := ordinal.Member{State: ordinal.Running, Timings: pod.StoredTimings(), Wants: names}
	peer := self
	peer.Ordinal = 1
	record := &ordinal.Record{Names: names, Holders: []int{0, 1, 1}, Members: []ordinal.Member{self, peer}}
	w := newWitness()
	step := func(now time.Duration) {
		w.reportStep(now, names, machine.Grant[int]{Active: []int{0}}, ordinal.Status{
			Lease: ordinal.Snapshot{Record: record}, HeardAt: []time.Duration{now, 0}, Phases: []machine.Phase{machine.Active, machine.Idle, machine.Idle}, Renewed: true,
		})
	}
	if step(29 * time.Second); w.unowned != 0 || w.WakeAt != 30*time.Second {
		t.Errorf("after 29s: %d unowned and a wake-up at %s, want 0 and 30s", w.unowned, w.WakeAt)
	}
	if step(30 * time.Second); w.unowned != 2 {
		t.Errorf("after 30s: %d unowned, want 2", w.unowned)
	}
}
