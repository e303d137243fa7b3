// The probe as an ordinary Knative program: stock, or patched if its module is.
package main

import (
	"knative.dev/pkg/controller"
	"knative.dev/pkg/leaderelection"

	"github.com/everyshard/everyshard/test/internal/probe"
)

func main() {
	probe.Main(probe.Route{
		NewStatefulSetBucketAndSet:      leaderelection.NewStatefulSetBucketAndSet,
		WithDynamicLeaderElectorBuilder: leaderelection.WithDynamicLeaderElectorBuilder,
		StartAll:                        controller.StartAll,
	}, false)
}
