package conformance_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	knative "knative.dev/pkg/leaderelection"

	"github.com/everyshard/everyshard/leaderelection"
	"github.com/everyshard/everyshard/sharding"
	"github.com/everyshard/everyshard/test/conformance"
	"github.com/everyshard/everyshard/test/conformance/controlplane"
)

// In a test, call report.Assert(t).
func ExampleCheckBuckets() {
	report := conformance.CheckBuckets(conformance.FromEnv(leaderelection.NewStatefulSetBucketAndSet))
	fmt.Println(len(report.Failures()), report.Err)
	// Output: 0 <nil>
}

func ExampleCheckBuckets_stock() {
	report := conformance.CheckBuckets(conformance.FromEnv(knative.NewStatefulSetBucketAndSet),
		conformance.Size{Buckets: 8, Replicas: 4}, conformance.Size{Buckets: 2, Replicas: 4})
	for _, failure := range report.Failures() {
		fmt.Println(failure.Requirement, "fails with", failure.Case)
	}
	// Output:
	// coverage fails with 8 buckets, 4 replicas
	// exclusivity fails with 2 buckets, 4 replicas
	// balance fails with 2 buckets, 4 replicas
}

// A function of one cluster cannot see that a duplicate is pinned.
func ExampleCheckDistribution() {
	report := conformance.CheckDistribution(func(replicas int, _ []sharding.Cluster) sharding.DistributionFunction {
		return sharding.LegacyDistributionByURLFunction(replicas)
	})
	for _, failure := range report.Failures() {
		fmt.Println(failure.Requirement, "fails with", failure.Case)
	}
	// Output:
	// movement on scaling fails with 1000 clusters, 2 replicas, scaled to 3
	// one shard per server fails with 2 clusters, 2 replicas
}

func ExampleCheckClusterCache() {
	report := conformance.CheckClusterCache(func(shard, replicas int) (conformance.ClusterCache, error) {
		return sharding.NewCache(sharding.RendezvousURL, shard, replicas)
	})
	fmt.Println(len(report.Failures()), report.Err)
	// Output: 0 <nil>
}

// The module examples/checksum/conformance does this in a test.
func ExampleCheckController() {
	ctx := context.Background()
	plane, err := controlplane.Start(ctx, controlplane.Options{})
	if err != nil {
		log.Fatal(err)
	}
	report := conformance.CheckController(ctx, plane, conformance.Controller{
		Binary: "bin/checksum",
		Write:  conformance.WriteConfigMaps(map[string]string{"checksum.example.com/enabled": "true"}),
		Parse:  conformance.ParseKnativeLog("Reconcile started", "Reconcile ended"),
	})
	fmt.Println(report.Failures(), errors.Join(report.Err, plane.Stop()))
}
