package fleet

import (
	"context"
	"errors"
	"flag"
	"log"
	"testing"

	"github.com/everyshard/everyshard/test/conformance/controlplane"
	"github.com/everyshard/everyshard/test/internal/images"
)

// All the fleets of a test binary share these.
var (
	plane   controlplane.Shared
	builder *images.Builder
)

// Main is the TestMain of a package that deploys fleets.
func Main(m *testing.M) {
	// The tests mostly wait, so more of them run at once than there are cores. -parallel overrides this.
	err := flag.Set("test.parallel", "10")
	if err == nil {
		builder, err = images.NewBuilder(context.Background())
	}
	if err == nil {
		m.Run()
		err = errors.Join(plane.Stop(), builder.Close())
	}
	if err != nil {
		log.Fatal(err)
	}
}

// EachSource runs a subtest for each of the sources.
func EachSource(t *testing.T, sources []Source, test func(*testing.T, Source)) {
	t.Parallel()
	for _, s := range sources {
		t.Run(string(s), func(t *testing.T) { test(t, s) })
	}
}

// EachRoute runs a subtest for the patch route and one for the library route.
func EachRoute(t *testing.T, test func(t *testing.T, image string)) {
	t.Parallel()
	for _, image := range []string{images.Patched, images.Library} {
		t.Run(image, func(t *testing.T) { test(t, image) })
	}
}
