package leaderelection_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"k8s.io/client-go/kubernetes"
	"knative.dev/pkg/controller"
	knative "knative.dev/pkg/leaderelection"

	"github.com/everyshard/everyshard/leaderelection"
)

// A program with its own main changes two calls.
func Example() {
	run := func(ctx context.Context, client kubernetes.Interface, controllers ...*controller.Impl) error {
		config, err := knative.NewConfigFromMap(map[string]string{"buckets": "8"})
		if err != nil {
			return err
		}
		ctx = leaderelection.WithDynamicLeaderElectorBuilder(ctx, client, config.GetComponentConfig("my-controller"))
		return leaderelection.StartAll(ctx, controllers...)
	}

	// With no controllers there is nothing to wait for.
	fmt.Println(run(context.Background(), nil))
	// Output: <nil>
}

func ExampleNewStatefulSetBucketAndSet() {
	for name, value := range map[string]string{
		"SYSTEM_NAMESPACE": "serving", "STATEFUL_SERVICE_NAME": "autoscaler",
		"STATEFUL_CONTROLLER_ORDINAL": "autoscaler-1", "STATEFUL_REPLICA_COUNT": "3",
	} {
		if err := os.Setenv(name, value); err != nil {
			log.Panic(err)
		}
		defer os.Unsetenv(name)
	}

	mine, all, err := leaderelection.NewStatefulSetBucketAndSet(8)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(len(all.BucketList()), "names, this pod's among them:", all.HasBucket(mine.Name()))
	// Output: 3 names, this pod's among them: true
}
