package fleet

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/test/internal/proxy"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// What the API server's admission does to writes of the fleet's Leases, and of no other fleet's.
// Each method waits until it is in force, and returns a function that takes it away.

var leaseWrites = registrationv1.RuleWithOperations{
	Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update},
	Rule:       registrationv1.Rule{APIGroups: []string{coordinationv1.GroupName}, APIVersions: []string{"v1"}, Resources: []string{"leases"}},
}

func (f *Fleet) ownNamespace() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: f.Workload.Namespace}}
}

// tryLease returns what the API server would answer to the creation of a Lease.
func (f *Fleet) tryLease(namespace string) error {
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: "trial"}}
	_, err := f.Client.CoordinationV1().Leases(namespace).Create(f.Context(), lease, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return err
}

// remover deletes the object that is named after the fleet's namespace.
func (f *Fleet) remover(remove func(context.Context, string, metav1.DeleteOptions) error) func() {
	return func() { f.Must(remove(f.Context(), f.Workload.Namespace, metav1.DeleteOptions{})) }
}

// DemandLabel installs a ValidatingAdmissionPolicy that refuses a Lease without the label "team".
func (f *Fleet) DemandLabel() (remove func()) {
	f.Helper()
	client, meta := f.Client.AdmissionregistrationV1(), metav1.ObjectMeta{Name: f.Workload.Namespace}
	_, err := client.ValidatingAdmissionPolicies().Create(f.Context(), &registrationv1.ValidatingAdmissionPolicy{
		ObjectMeta: meta,
		Spec: registrationv1.ValidatingAdmissionPolicySpec{
			MatchConstraints: &registrationv1.MatchResources{
				NamespaceSelector: f.ownNamespace(),
				ResourceRules:     []registrationv1.NamedRuleWithOperations{{RuleWithOperations: leaseWrites}},
			},
			Validations: []registrationv1.Validation{{Expression: `has(object.metadata.labels) && "team" in object.metadata.labels`}},
		},
	}, metav1.CreateOptions{})
	f.Must(err)
	_, err = client.ValidatingAdmissionPolicyBindings().Create(f.Context(), &registrationv1.ValidatingAdmissionPolicyBinding{
		ObjectMeta: meta,
		Spec:       registrationv1.ValidatingAdmissionPolicyBindingSpec{PolicyName: meta.Name, ValidationActions: []registrationv1.ValidationAction{registrationv1.Deny}},
	}, metav1.CreateOptions{})
	f.Must(err)
	f.Await("the policy to be in force", func() bool { return apierrors.IsInvalid(f.tryLease(f.Workload.Namespace)) })
	return f.remover(client.ValidatingAdmissionPolicyBindings().Delete)
}

// InstallWebhook serves a validating webhook on loopback. The API server waits a retry period for its answer.
func (f *Fleet) InstallWebhook(onFailure registrationv1.FailurePolicyType, answer http.HandlerFunc) (remove func()) {
	f.Helper()
	var called atomic.Bool
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		called.Store(true)
		answer(w, r)
	}))
	server.EnableHTTP2, server.Config.ErrorLog = true, log.New(io.Discard, "", 0) // Broken requests are the point.
	server.StartTLS()
	f.Cleanup(func() {
		// The pods still write, so Close alone could wait for ever for the connection to be idle.
		_ = server.Config.Close()
		server.Close()
	})

	client := f.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	_, err := client.Create(f.Context(), &registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: f.Workload.Namespace},
		Webhooks: []registrationv1.ValidatingWebhook{{
			Name: "leases.example.com", Rules: []registrationv1.RuleWithOperations{leaseWrites}, NamespaceSelector: f.ownNamespace(),
			FailurePolicy: &onFailure, TimeoutSeconds: new(int32(rig.RetryPeriod.Seconds())),
			SideEffects: new(registrationv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
			ClientConfig: registrationv1.WebhookClientConfig{
				URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
		}},
	}, metav1.CreateOptions{})
	f.Must(err)
	f.Await("the webhook to be called", func() bool {
		_ = f.tryLease(f.Workload.Namespace) // The answer is the webhook's business.
		return called.Load()
	})
	return f.remover(client.Delete)
}

// Deny is a webhook that refuses everything.
func Deny(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		panic(http.ErrAbortHandler)
	}
	review.Request, review.Response = nil, &admissionv1.AdmissionResponse{UID: review.Request.UID}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review) // The API server may have hung up.
}

// HangUp is a webhook that is down.
func HangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// Hang is a webhook that never answers.
func Hang(_ http.ResponseWriter, r *http.Request) {
	// Over HTTP/1, the server notices that its client has gone only once the body has been read.
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

// ExhaustQuota installs a ResourceQuota that allows no Lease.
func (f *Fleet) ExhaustQuota() (remove func()) {
	f.Helper()
	remove = f.LimitLeases(0)
	f.Await("the quota to be in force", func() bool { return apierrors.IsForbidden(f.tryLease(f.Workload.Namespace)) })
	return remove
}

// LimitLeases installs a ResourceQuota that allows so many more Leases to be created.
func (f *Fleet) LimitLeases(most int64) (remove func()) {
	f.Helper()
	client := f.Client.CoreV1().ResourceQuotas(f.Workload.Namespace)
	leases := func(count int64) corev1.ResourceList {
		return corev1.ResourceList{"count/leases.coordination.k8s.io": *resource.NewQuantity(count, resource.DecimalSI)}
	}
	quota, err := client.Create(f.Context(), &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Name: f.Workload.Namespace}, Spec: corev1.ResourceQuotaSpec{Hard: leases(most)},
	}, metav1.CreateOptions{})
	f.Must(err)
	// Admission goes by the status, and the controller that would write it does not run.
	quota.Status = corev1.ResourceQuotaStatus{Hard: leases(most), Used: leases(0)}
	_, err = client.UpdateStatus(f.Context(), quota, metav1.UpdateOptions{})
	f.Must(err)
	return f.remover(client.Delete)
}

// RefuseAsTerminating has the proxy answer with the API server's refusal in another namespace, which
// is being deleted. Deleting the fleet's own would take its pods away within seconds.
func (f *Fleet) RefuseAsTerminating(ordinals ...int) (remove func()) {
	f.Helper()
	client := f.Client.CoreV1().Namespaces()
	meta := metav1.ObjectMeta{Name: f.Workload.Namespace + "-terminating", Finalizers: []string{"example.com/kept"}}
	_, err := client.Create(f.Context(), &corev1.Namespace{ObjectMeta: meta}, metav1.CreateOptions{})
	f.Must(err)
	f.Must(client.Delete(f.Context(), meta.Name, metav1.DeleteOptions{}))
	var refusal *apierrors.StatusError
	f.Await("the namespace to be terminating", func() bool { return errors.As(f.tryLease(meta.Name), &refusal) && apierrors.IsForbidden(refusal) })
	f.Proxy.Set(proxy.When(proxy.IsLeaseWrite, proxy.Answer(refusal.Status())), f.Pods(ordinals...)...)
	return func() { f.Proxy.Set(nil, f.Pods(ordinals...)...) }
}
