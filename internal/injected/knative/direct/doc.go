// Package direct finds the replica count for a program that calls NewStatefulSetBucketAndSet itself.
//
// Such a program makes no claims, and keeps one set for life. So each pod works the set out from the
// StatefulSet alone, and restarts when that gives another. In doubt it takes Knative's set, in which
// some keys may have no pod, but which is safe beside unpatched pods.
//
// The StatefulSet is read through KUBECONFIG if that is set, and otherwise through the in-cluster config; never through ~/.kube
// or localhost. A kubeconfig must hold a token or a client certificate. The first call waits up to 5 s for the API server.
//
// # Restarts
//
// The process logs why, empties its bucket and sends itself SIGTERM. It exits after the pod's grace period at the latest.
// A pod that is about to be deleted first waits 30 s for the kubelet's own SIGTERM. The running pods restart:
//
//   - at once, for more replicas; for fewer, when the removed pods have gone; never, while the replicas stay at or above the bucket count;
//   - within a minute of being allowed to read, or of the API server's first answer;
//   - two minutes after they notice that the permission was taken away, with Knative's set;
//   - above 10 buckets or with an ordinals.start, as a rollout begins, with Knative's set, and again when all
//     pods have one template. A count moves keys there, and some of the pods may be unpatched.
//
// # Limits
//
// Up to 10 buckets, with ordinals from 0, a pod keeps all the keys that it has unpatched, so it can run beside
// unpatched pods and pods that cannot read. No claim covers a change of the count: a reconcile that is under way, or a pod that
// is cut off, can overlap with a key's new owner. A declared count waits for nothing, so a key can have two owners while pods disagree on it.
//
// Above 10 buckets, Knative gives most pods another pod's name, and with a pod for every bucket only a declared count corrects that.
// There a declared count is unsafe beside unpatched pods, and so is a patched pod that starts just after its first rollout was undone.
package direct
