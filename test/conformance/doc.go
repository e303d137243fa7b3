// Package conformance says what correct sharding is, as named requirements, and
// checks any implementation against them.
//
// It samples: a pass is evidence, not proof. It injects no faults, so it says nothing
// of crashes, frozen processes or an unreachable API server.
//
// There are two levels. In process, in seconds and with no server, [CheckBuckets] takes
// a bucket constructor, and [CheckDistribution] and [CheckClusterCache] take cluster
// sharding. Black box, [CheckController] runs a controller's binary as a StatefulSet on
// a real control plane, and judges it by what it says it reconciled.
//
// Each returns a [Report], which a test asserts:
//
//	conformance.CheckBuckets(conformance.FromEnv(leaderelection.NewStatefulSetBucketAndSet)).Assert(t)
package conformance
