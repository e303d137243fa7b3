package member

import (
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
)

func leaseClient(clientset kubernetes.Interface, namespace string) coordinationclient.LeaseInterface {
	client := clientset.CoordinationV1()
	if restClient, ok := client.RESTClient().(*rest.RESTClient); ok && restClient != nil {
		client = coordinationclient.New(selfPaced{restClient})
	}
	return client.Leases(namespace)
}

// selfPaced leaves the pacing of requests to the protocol. It bypasses the rate
// limiter, or a heartbeat would queue behind the reconcilers' backlog. And it turns
// off retries, because a write that is sent again after a wait is stale by then.
type selfPaced struct{ rest.Interface }

func (c selfPaced) Get() *rest.Request    { return c.Interface.Get().Throttle(nil).MaxRetries(0) }
func (c selfPaced) Put() *rest.Request    { return c.Interface.Put().Throttle(nil).MaxRetries(0) }
func (c selfPaced) Delete() *rest.Request { return c.Interface.Delete().Throttle(nil).MaxRetries(0) }
func (c selfPaced) Post() *rest.Request   { return c.Interface.Post().Throttle(nil).MaxRetries(0) }

// lostRace reports whether a write failed because the Lease had been changed, created or deleted.
func lostRace(err error, existed bool) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || existed && apierrors.IsNotFound(err)
}
