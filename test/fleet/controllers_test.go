package fleet_test

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/everyshard/everyshard/test/internal/fleet"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/probe"
	"github.com/everyshard/everyshard/test/internal/rig"
)

func TestLateController(t *testing.T) {
	fleet.EachRoute(t, func(t *testing.T, image string) {
		f := fleet.Deploy(t, fleet.Spec{Image: image, Buckets: 6, Replicas: 2, Source: fleet.StatefulSet, Probe: probe.Settings{Late: true}})
		f.Reach(fleet.Balanced(2))
		f.Signal(0, syscall.SIGUSR1)
		f.Signal(1, syscall.SIGUSR1)
		f.Controllers = append(f.Controllers, probe.LateController)
		f.Reach(fleet.Balanced(2))
		f.Scale(1)
		f.Reach(fleet.Balanced(1))
	})
}

func TestAdmissionWebhook(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Buckets: 8, Replicas: 3, Source: fleet.Failover, Probe: probe.Settings{Webhook: true}})
	f.Keep(fleet.Balanced(3))
	// sharedmain starts its webhook server only if it has recognised an admission controller.
	f.AwaitLog(journal.Ever, fleet.Info, "unblocking admission webhooks")

	servers := f.Journal.Events(journal.Ever, probe.Serving)
	if len(servers) != 3 {
		t.Fatalf("%d pods serve the webhook, want 3", len(servers))
	}
	for _, e := range servers {
		response, err := http.Post(e.URL, "application/json", strings.NewReader(`{"request":{"uid":"1","operation":"CREATE"}}`))
		f.Must(err)
		var review admissionv1.AdmissionReview
		f.Must(json.NewDecoder(response.Body).Decode(&review))
		f.Must(response.Body.Close())
		if !review.Response.Allowed || !slices.Contains(review.Response.Warnings, "admitted") {
			t.Errorf("%s answered %v", e.Process.Pod, review.Response)
		}
	}

	// The webhook's cluster-scoped key has an owner, before and after that owner goes.
	since := time.Now()
	for range 2 {
		var owned []journal.Reconcile
		f.Await("the webhook's key to be reconciled", func() bool {
			owned = slices.DeleteFunc(f.Journal.Reconciles(since), func(r journal.Reconcile) bool { return r.Key != probe.WebhookKey.String() })
			return len(owned) > 0
		})
		since = f.AwaitExit(f.Evict(f.Ordinal(owned[0].Process))).Time
	}
}

func TestFailingPromoteIsRetried(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Buckets: 6, Replicas: 2, Source: fleet.StatefulSet, Probe: probe.Settings{PromoteFailures: 2}})
	f.Reach(fleet.Balanced(2))
	f.Scale(3)
	f.Reach(fleet.Balanced(3))
	f.AwaitLog(journal.Ever, fleet.Error, "told to fail")
	if failed := f.Journal.Events(journal.Ever, probe.PromoteFailed); len(failed) < 2*6 {
		t.Errorf("Promote failed %d times, want twice for each bucket", len(failed))
	}
}

// The heartbeat goes on meanwhile: under failover a pod that fell silent would lose everything.
func TestSlowPromote(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Buckets: 2, Replicas: 2, Source: fleet.Failover, Probe: probe.Settings{PromoteDelay: rig.LeaseDuration + 3*time.Second}, Pending: []int{1}})
	f.Await("the home's Promote to begin", func() bool { return len(f.Journal.Events(journal.Ever, probe.Promoted)) > 0 })
	f.Revive(1)
	f.Keep(fleet.Like("0 1"))
	f.WantHomesKept(journal.Ever)
}
