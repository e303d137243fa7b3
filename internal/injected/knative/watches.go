package knative

import (
	"os"

	"k8s.io/client-go/rest"

	"github.com/everyshard/everyshard/internal/injected/caches"
	"github.com/everyshard/everyshard/internal/injected/knative/env"
)

// FollowWatches changes a config, so that a bucket which this process gains waits for the
// informers of the clients that are made from it afterwards.
func FollowWatches(config *rest.Config) {
	// Install reports the malformed variables.
	if options, _ := env.ParseOptions(os.LookupEnv); !options.Disable && config != nil {
		caches.Process.Follow(config)
	}
}
