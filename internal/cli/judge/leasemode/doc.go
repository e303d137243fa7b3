// Package leasemode judges a Knative controller in Lease mode, where each bucket of each reconciler has a Lease.
//
//   - A Lease is Knative's if its name is COMPONENT.RECONCILER.NN-of-NN, or Serving's autoscaler-bucket-NN-of-NN.
//   - Its holder is the running pod whose host name begins the identity, and which started before the last renewal.
//     If several share the name, as on the host's network, only the host is shown.
//   - It belongs to the Deployment of its reconciler's holders, present or gone. With no holder, it belongs to that of its
//     component's other Leases, or to the one named as the component.
//   - It expires by its own duration and the API server's clock. A patched holder's claim also ends with its slot.
//   - Patched pods list their reconcilers. Unpatched pods are taken to have dropped one if they hold other Leases, and
//     have left its Leases for a minute longer than a takeover needs.
//   - A StatefulSet runs the same controller if it has the name of the Deployment or of the component; or if it is
//     patched, and has the same component and image repository.
//
// A Deployment with no Lease is judged if it has --disable-ha, was named, or sets CONFIG_LEADERELECTION_NAME. One that
// only sets SYSTEM_NAMESPACE gets a note, since programs that elect no leader set that too.
//
// An operator on controller-runtime is judged in the same way. Its buckets' names lead to its leader's Lease, which is shown as one more reconciler.
package leasemode
