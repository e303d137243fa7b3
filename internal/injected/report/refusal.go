package report

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/everyshard/everyshard/internal/injected/label"
)

// ourLeases is how an operator's rules can pick out the Leases that everyshard makes.
const ourLeases = "Leases with the label " + label.Key + "=" + label.Value

// whyFailed says what is behind a failed request for a Lease. The status code cannot
// tell: RBAC, quotas and admission all answer 403, and a webhook chooses its own. So
// it goes by how the API server words each. exempt says which Leases a rule should spare.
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
	case apierrors.IsForbidden(err) && (says("exceeded quota") || says("status unknown for quota")):
		return "a ResourceQuota does not allow Lease " + lease + " to be created", "raise its count/leases.coordination.k8s.io"
	case apierrors.IsForbidden(err) && says(" cannot "):
		return "this pod may not use Lease " + lease, "grant its ServiceAccount RBAC permission to get, create, update and watch leases (everyshard enable)"
	case apierrors.IsRequestEntityTooLargeError(err) || apierrors.HasStatusCause(err, "FieldValueTooLong"):
		return "Lease " + lease + " has grown too large for the API server", "remove what was added to it, or delete it"
	case apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err):
		return "the API server refuses this pod's request for Lease " + lease, "remove the cause that it gives below"
	case apierrors.IsTooManyRequests(err):
		return "the API server is throttling this pod's requests for Lease " + lease, "give them a priority level apart from the reconciles', with a FlowSchema"
	}
	return "this pod cannot reach Lease " + lease, "check its connection to the API server, and whether an admission webhook on Leases is slow"
}
