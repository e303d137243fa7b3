package fleet_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/test/internal/fleet"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/probe"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// wantOneEvent waits for an Event that `kubectl describe pod` shows, and checks that the log's repeats bring no more.
func wantOneEvent(f *fleet.Fleet, ordinal int, reason, words string) {
	f.Helper()
	pod, err := f.Client.CoreV1().Pods(f.Workload.Namespace).Get(f.Context(), f.Process(ordinal).Pod, metav1.GetOptions{})
	f.Must(err)
	events := func() []corev1.Event {
		list, err := f.Client.CoreV1().Events(pod.Namespace).List(f.Context(), metav1.ListOptions{FieldSelector: "type=Warning,reason=" + reason + ",involvedObject.uid=" + string(pod.UID)})
		f.Must(err)
		return list.Items
	}
	f.Await("an Event with the reason "+reason, func() bool { return len(events()) > 0 })
	f.AwaitHeartbeats(2, time.Now().Add(rig.LeaseDuration))
	if got := events(); len(got) != 1 || !strings.Contains(got[0].Message, words) {
		f.Errorf("want one Event with %q, got %v", words, got)
	}
}

func TestEventForBucketsThatStayUnowned(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Buckets: 2, Replicas: 2, Source: fleet.StatefulSet, Pending: []int{1}, CreatesEvents: true})
	wantOneEvent(f, 0, "NoKnownOwner", "1 of the fleet's buckets")
}

func TestEventForClustersThatStayUnowned(t *testing.T) {
	f := fleet.DeployArgo(t, fleet.Spec{Buckets: 4, Replicas: 2, Pending: []int{1}, CreatesEvents: true})
	wantOneEvent(f, 0, "NoKnownOwner", "2 of the fleet's clusters")
}

func TestEventForAStuckDrain(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Deployment: true, Buckets: 2, Replicas: 1, CreatesEvents: true})
	f.AwaitEven(1)
	f.SetFault(f.KeyIn(1), probe.Hang)
	f.Scale(2)
	wantOneEvent(f, 0, "DrainStuck", f.KeyIn(1))
}

func TestNoEventIsTriedWhereRBACWouldRefuseIt(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Buckets: 2, Replicas: 2, Source: fleet.StatefulSet, Pending: []int{1}})
	asked := func(resource string) bool {
		return len(f.Proxy.Requests(journal.Ever, func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, resource) })) > 0
	}
	f.Await("the pod to ask whether it may", func() bool { return asked("/selfsubjectaccessreviews") })
	if f.AwaitHeartbeats(2, time.Now()); asked("/events") {
		t.Error("the pod tried to create an Event")
	}
}
