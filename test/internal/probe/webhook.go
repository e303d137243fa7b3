package probe

import (
	"context"
	"log"
	"net/http"
	"net/http/httptest"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/webhook"

	"github.com/everyshard/everyshard/test/internal/journal"
)

// WebhookController is the name of the controller that Settings.Webhook adds.
const WebhookController = "webhook"

// WebhookKey is cluster-scoped, like the webhook configuration that Knative's own admission controllers keep up.
var WebhookKey = types.NamespacedName{Name: "validation.probe.example.com"}

// admitter allows every request, with the warning "admitted".
type admitter struct{ *worker }

func (admitter) Path() string { return "/admit" }

func (admitter) Admit(context.Context, *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
	return &admissionv1.AdmissionResponse{Allowed: true, Warnings: []string{"admitted"}}
}

// withWebhookOptions gives sharedmain's webhook server an invalid port, since it would bind every interface.
func withWebhookOptions(ctx context.Context) context.Context {
	return webhook.WithOptions(ctx, webhook.Options{ServiceName: Component, Port: -1})
}

// newWebhook serves on loopback in that server's place. For each request it has Knative find the
// admission controller in the running Impl, by its concrete type, as sharedmain does at the start.
func (p *Probe) newWebhook(ctx context.Context, _ configmap.Watcher) *controller.Impl {
	r := admitter{p.newWorker(ctx, WebhookController, func() []types.NamespacedName { return []types.NamespacedName{WebhookKey} })}
	impl := p.newImpl(ctx, WebhookController, r)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		handler, err := webhook.New(ctx, []any{impl.Reconciler})
		if err != nil {
			log.Fatal(err)
		}
		handler.InformersHaveSynced()
		handler.ServeHTTP(w, request)
	}))
	Emit(journal.Event{Kind: Serving, URL: server.URL + r.Path()})
	return impl
}
