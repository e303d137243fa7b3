// Package fleet holds the scenarios and benchmarks that run whole fleets: a process per pod, on a real
// API server, scaled and rolled out by Kubernetes's own StatefulSet controller. They are written in the
// terms of test/internal/fleet.
//
// Each pod runs the probe, in one of the builds of test/internal/images. Who owns what is judged by
// the reconciles that the probes report, never by the Lease, and every test fails if two processes
// were ever in a reconcile of one key at once.
//
// A scenario never sleeps. To show that something does not happen, it waits for the pods' heartbeats.
//
// The benchmarks use Knative's default timings and mostly wait. hack/bench runs them.
package fleet
