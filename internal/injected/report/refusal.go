package report

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/everyshard/everyshard/internal/injected/label"
)

// OurLeases is how an operator's rules can pick out the Leases that everyshard makes.
const OurLeases = "Leases with the label " + label.Key + "=" + label.Value

// RequestFailed reports a request for a Lease that failed, other than in a conflict. exempt says
// which Leases an admission rule should spare, and meanwhile what the pod does until it can write.
func (r *Reporter[U]) RequestFailed(now time.Duration, lease string, err error, exempt, meanwhile string) {
	r.Metrics.RequestFailed()
	// Many Leases fail together, so the topic leaves out the name.
	topic, _ := whyFailed(err, "", exempt)
	problem, fix := whyFailed(err, r.Namespace+"/"+lease, exempt)
	r.Repeat(now, topic, r.Error, fmt.Sprintf("%s; %s. %s. The error: %v", problem, fix, meanwhile, err))
}

// IsOverQuota reports whether a ResourceQuota has no room for an object.
func IsOverQuota(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota")
}

// whyFailed goes by the words of the API server's error, because the status code does not tell
// the causes apart: RBAC, quotas and admission all answer 403, and a webhook chooses its own.
func whyFailed(err error, lease, exempt string) (problem, fix string) {
	says := func(words string) bool { return strings.Contains(err.Error(), words) }
	switch {
	case says("failed calling webhook"):
		return "an admission webhook that is down or slow blocks writes to Lease " + lease,
			"repair the webhook named below, or exempt " + exempt + " from it"
	case says("admission webhook") || says("ValidatingAdmissionPolicy") || says("MutatingAdmissionPolicy"):
		return "an admission policy or webhook refuses writes to Lease " + lease, "exempt " + exempt + " from the one named below"
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return "Lease " + lease + " cannot be created, because its namespace is being deleted", "if that was not meant, install the controller again once it has gone"
	case IsOverQuota(err) || apierrors.IsForbidden(err) && says("status unknown for quota"):
		return "a ResourceQuota does not allow Lease " + lease + " to be created", "raise its count/leases.coordination.k8s.io"
	case apierrors.IsForbidden(err) && says(" cannot "):
		return "this pod may not use Lease " + lease, "grant its ServiceAccount RBAC permission to get, list, watch, create and update leases (everyshard enable)"
	case apierrors.IsRequestEntityTooLargeError(err) || apierrors.HasStatusCause(err, "FieldValueTooLong"):
		return "Lease " + lease + " has grown too large for the API server", "remove what was added to it, or delete it"
	case apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err):
		return "the API server refuses this pod's request for Lease " + lease, "remove the cause that it gives below"
	case apierrors.IsTooManyRequests(err):
		return "the API server is throttling this pod's requests for Lease " + lease, "give them a priority level apart from the reconciles', with a FlowSchema"
	}
	return "this pod cannot reach Lease " + lease, "check its connection to the API server, and whether an admission webhook on Leases is slow"
}
