// Package fleet holds the tests and benchmarks that run whole fleets: a process per pod, on a real
// API server, scaled and rolled out by Kubernetes's own StatefulSet controller.
//
// Each pod runs the probe, built stock, through `everyshard patch`, or on the library route. Who owns
// what is judged by the reconciles that the probes report, never by the Lease, and every test fails
// if two processes were ever in a reconcile of one key at once.
//
// The benchmarks use Knative's default timings and mostly wait:
//
//	go test ./test/fleet -run '^$' -bench . -benchtime 1x -timeout 30m -timeline "$PWD/docs/timeline.svg"
package fleet
