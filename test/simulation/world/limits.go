package world

// Assumption is something that an operator can keep true, in the words of docs/guarantees.md.
type Assumption string

// The assumptions.
const (
	PodsAlike        Assumption = "Pods are patched and configured alike"
	PodsReachServer  Assumption = "Pods can use the API server"
	LeasesLeftAlone  Assumption = "Nothing else writes the Leases"
	ReconcilesReturn Assumption = "Reconciles return"
	OneProcess       Assumption = "A pod is one process, running or gone"
	CleanExits       Assumption = "Pods exit by SIGTERM"
)

// Limit names a case in which a promise does not hold. Its comment says how long that lasts, and no excuse may last longer.
type Limit string

// Breaches has, for each limit of a simulation, the assumption that must be broken to reach it.
type Breaches map[Limit]Assumption

// In these cases a key can have two owners, whatever the state machine. They come from the gate and the clock.
const (
	// OutlivedClaim is a reconcile that was running when its process was frozen, or that ignores the cancellation of its
	// context, or that takes more than a tenth of a retry period over it at shutdown. Argo CD cannot cancel a refresh or
	// a sync step at all. It lasts until that work returns.
	OutlivedClaim Limit = "Reconcile outlives its claim"

	// MappedKey is a reconcile that works on another key than the one it was queued under, as Knative's webhooks do.
	// A drain waits for it only as long as for a slow key, and a lapse does not cancel it while the queued key's bucket
	// is still held. It lasts until that reconcile returns.
	MappedKey Limit = "Reconcile works on another key"

	// SlowClock is a pod that is cut off while its monotonic clock runs slower than renew-deadline / lease-duration of
	// another's, which is two thirds by default, or stops, as on a suspended machine. It lasts until the pod sees the
	// Lease, or its claim lapses by its own clock.
	SlowClock Limit = "Slow clock"
)

// Unpatched excuses what would happen with stock alone. It is no limit of ours, and is not counted.
const Unpatched Limit = "unpatched"
