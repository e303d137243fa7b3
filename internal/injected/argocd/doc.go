// Package argocd runs inside Argo CD's application controller. It is injected there,
// behind wrappers that only convert types.
//
// A [Replica] works out each cluster's shard. An [Owner] acts on that: it takes the
// replica's clusters through the fence, and lets work out of the queues only for those.
//
// The controller's events cannot be trusted to add up to the same state on
// every replica: a deletion names only a server, and a replica hears only of
// its own apps. So the truth is what [Owner.Run] lists, and events mostly
// say when to list again.
//
// A pod learns its name from a SelfSubjectReview, since on the host's network its host name is the node's. Where that gives no
// name with an ordinal, a sole replica is shard 0. Apps whose destination is no known cluster are shard 0's, under a Lease of their own.
//
// # A fresh start
//
// At its start, and whenever it gains clusters, a replica does these in order. They depend neither on the last owner's build nor on Leases.
//
//  1. It lists the Applications' metadata, after the projects: up to Argo CD 3.4, an app that is listed before its project is
//     marked invalid, which fails its sync. One list serves all the gains of a tenth of a second.
//  2. It drops what it remembers of apps, since another replica may have worked on them meanwhile. An old diff shows a changed
//     app as Synced, a write to Redis is skipped as a repeat, and a repository's next failure gets no grace period.
//  3. It queues a refresh and an operation for each gained app, which sets the timers for a retry and for self-heal again. An app
//     waits until the informer has its listed version, or for a lease duration, since an old copy names an old revision.
//
// The request to ask git again after an operation is lost with the old owner, and auto-sync would then deploy the older revision
// in the status. So any refresh asks again if the operation finished at or after reconciledAt, and deployed another revision
// than the status has. Other apps cost git nothing. The timer of --sync-timeout and the hydrator's queue are lost, as at an
// unpatched restart, and the app's next event or refresh makes up for them. A cluster's live objects are dropped when it is lost,
// and listed before it is asked for.
package argocd
