// Package judge works out from a snapshot who owns each bucket or shard, and what is wrong.
// A package under it judges each kind of fleet. None of them does I/O or reads a clock.
//
// A judge sees pods and Leases, not reconciles. It weighs what Kubernetes says of a pod against the pod's heartbeat,
// and takes a pod that is Ready, and that has had time to join and has not, to be unpatched.
//
// A pod's phase is no proof that it works, because the pods of a lost node stay Running. One whose container is not ready is NotReady.
// One that is not Ready though its containers were, or is past its deletion time, is Lost. Either has no buckets unless a later heartbeat
// shows that it works. A sidecar or a readiness gate does not count. A patched pod that is Ready works until it has been silent for three
// retry periods and half a lease duration. An outage is counted from the holder's last write, or from when its pod stopped being Ready.
//
// Each setting is read as its program reads it: a flag wins over its variable, and the last use of a flag wins. References
// to variables are expanded, and a plain "sh -c" script is followed.
//
// # Workloads that share keys
//
// The fleets of one report are compared. Two Knative fleets run one program if they have a reconciler's name in common; a short name
// counts only with the same image repository, and where a fleet shows no names the repository decides. If both have running pods and
// no Leases in common, that is a problem for Tekton's controller, and for one program in one namespace with the same settings and no
// volume. It is nothing if their --namespace differs, and otherwise a note, since a program may watch only its own namespace.
// Two of Argo CD's controllers share keys if they have a namespace or an Application in common.
//
// # What no judge can see
//
//   - In StatefulSet mode, a pod that froze less than a lease duration ago, until the others notice; an unpatched pod that
//     is frozen and stays Ready; and the bucket count that an unpatched pod read at its start.
//   - Whether a pod that is in no Lease is unpatched, cannot write, or is a patched direct caller. Each reading that fits is given.
//   - Which clusters an Argo CD pod that writes no Leases really manages.
//   - Why a Deployment's pods hold no Lease, if they run and may use Leases; and Leases with names of a program's own.
//   - Which objects a program watches, but for Tekton's controller and Argo CD's.
package judge
