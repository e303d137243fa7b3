// Checksum is a small Knative controller. It annotates each ConfigMap of its namespace that has
// the label checksum.example.com/enabled with a checksum of the data, and with the pod that did it.
//
// It is an ordinary sharedmain program, with no sharding code of its own.
package main

import (
	"log"
	"os"

	"knative.dev/pkg/injection"
	"knative.dev/pkg/injection/sharedmain"
	"knative.dev/pkg/signals"
	"knative.dev/pkg/system"
)

func main() {
	// Many copies of this program share one machine, so it listens on nothing. The profiling server
	// has no switch and binds every interface; with an invalid port it gives up and the rest runs on.
	if err := os.Setenv("PROFILING_PORT", "-1"); err != nil {
		log.Fatal(err)
	}
	ctx := sharedmain.WithHealthProbesDisabled(signals.NewContext())
	ctx = injection.WithNamespaceScope(ctx, system.Namespace())
	sharedmain.MainWithContext(ctx, "checksum", newController)
}
