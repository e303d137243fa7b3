// The probe on the library route: its own main, over stock knative.dev/pkg.
package main

import (
	"github.com/everyshard/everyshard/leaderelection"
	"github.com/everyshard/everyshard/test/internal/probe"
)

func main() {
	probe.Main(probe.Route{
		NewStatefulSetBucketAndSet:      leaderelection.NewStatefulSetBucketAndSet,
		WithDynamicLeaderElectorBuilder: leaderelection.WithDynamicLeaderElectorBuilder,
		StartAll:                        leaderelection.StartAll,
		FollowWatches:                   leaderelection.FollowWatches,
	}, true)
}
