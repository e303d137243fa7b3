package fleet

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/everyshard/everyshard/test/fleet/internal/probe"
	"github.com/everyshard/everyshard/test/internal/judge"
)

func TestLateController(t *testing.T) {
	eachRoute(t, func(t *testing.T, image string) {
		f := deploy(t, spec{image: image, buckets: 6, replicas: 2, source: statefulSet, probe: probe.Settings{Late: true}})
		f.reach(balanced(2))
		f.signal(0, syscall.SIGUSR1)
		f.signal(1, syscall.SIGUSR1)
		f.controllers = append(f.controllers, probe.LateController)
		f.reach(balanced(2))
		f.scale(1)
		f.reach(balanced(1))
	})
}

func TestAdmissionWebhook(t *testing.T) {
	f := deploy(t, spec{buckets: 8, replicas: 3, source: failover, probe: probe.Settings{Webhook: true}})
	f.keep(balanced(3), 2*retryPeriod)
	// sharedmain starts its webhook server only if it has recognised an admission controller.
	f.awaitLog(ever, info, "unblocking admission webhooks")

	servers := f.journal.Events(probe.Serving, ever)
	if len(servers) != 3 {
		t.Fatalf("%d pods serve the webhook, want 3", len(servers))
	}
	for _, e := range servers {
		response, err := http.Post(e.URL, "application/json", strings.NewReader(`{"request":{"uid":"1","operation":"CREATE"}}`))
		f.must(err)
		var review admissionv1.AdmissionReview
		f.must(json.NewDecoder(response.Body).Decode(&review))
		f.must(response.Body.Close())
		if !review.Response.Allowed || !slices.Contains(review.Response.Warnings, "admitted") {
			t.Errorf("%s answered %v", e.Process.Pod, review.Response)
		}
	}

	// The webhook's cluster-scoped key has an owner, before and after that owner goes.
	since := time.Now()
	for range 2 {
		var owned []judge.Reconcile
		f.await("the webhook's key to be reconciled", func() bool {
			owned = slices.DeleteFunc(f.journal.Reconciles(since), func(r judge.Reconcile) bool { return r.Key != probe.WebhookKey.String() })
			return len(owned) > 0
		})
		since = f.awaitExit(f.evict(ordinalOf(owned[0].Process))).Time
	}
}

func TestFailingPromoteIsRetried(t *testing.T) {
	f := deploy(t, spec{buckets: 6, replicas: 2, source: statefulSet, probe: probe.Settings{PromoteFailures: 2}})
	f.reach(balanced(2))
	f.scale(3)
	f.reach(balanced(3))
	f.awaitLog(ever, errorLevel, "told to fail")
	if failed := f.journal.Events(probe.PromoteFailed, ever); len(failed) < 2*6 {
		t.Errorf("Promote failed %d times, want twice for each bucket", len(failed))
	}
}

// The heartbeat goes on meanwhile: under failover a pod that fell silent would lose everything.
func TestSlowPromote(t *testing.T) {
	f := deploy(t, spec{buckets: 2, replicas: 2, source: failover, probe: probe.Settings{PromoteDelay: leaseDuration + 3*time.Second}, pending: []int{1}})
	f.await("the home's Promote to begin", func() bool { return len(f.journal.Events(probe.Promoted, ever)) > 0 })
	f.revive(1)
	f.keep(like("0 1"), 3*retryPeriod)
	f.wantHomesKept(ever)
}
