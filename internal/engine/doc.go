// Package engine runs the ownership protocol inside a Knative controller process.
// It is the code behind both the patch and the library route.
//
// It cannot stop a reconcile, only cancel its context. And it promises nothing to
// work that a reconciler does outside Reconcile, beyond calling Demote.
//
// [Install] chooses the mode and, in ordinal mode, puts an [Engine] on the
// context. The first controller to [Engine.Run] starts the process's membership
// of its fleet; the last one to stop ends it. A membership has one
// goroutine that steps the protocol's machine, and it never waits for a
// reconciler: each controller has a guard with a goroutine of its own for Promote
// and Demote.
//
// This package is copied into knative.dev/pkg, so it must not import that module's
// leaderelection, controller or injection packages. Callers pass in what it needs
// from them.
package engine
