// Resolvers runs one resolver on each framework, and listens on nothing.
package main

import (
	"context"
	"os"

	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/injection/sharedmain"
	"knative.dev/pkg/signals"
	"knative.dev/pkg/system"

	current "github.com/tektoncd/pipeline/pkg/remoteresolution/resolver/framework"
	deprecated "github.com/tektoncd/pipeline/pkg/resolution/resolver/framework"
)

func main() {
	if err := os.Setenv("PROFILING_PORT", "-1"); err != nil {
		panic(err)
	}
	ctx := injection.WithNamespaceScope(sharedmain.WithHealthProbesDisabled(signals.NewContext()), system.Namespace())
	sharedmain.MainWithContext(ctx, "resolvers",
		func(ctx context.Context, _ configmap.Watcher) *controller.Impl {
			return current.NewController(ctx, "git")
		},
		func(ctx context.Context, _ configmap.Watcher) *controller.Impl {
			return deprecated.NewController(ctx, "hub")
		},
	)
}
