package fleet

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"golang.org/x/mod/modfile"

	"github.com/everyshard/everyshard/test/conformance/controlplane"
	"github.com/everyshard/everyshard/test/internal/rig"
	"github.com/everyshard/everyshard/test/internal/tether"
)

// The images: three builds of the probe.
const (
	stock   = "stock"
	patched = "patched"
	library = "library"
)

const probeDir = "test/fleet/internal/probe"

var (
	shared  controlplane.Shared
	scratch *tether.Group
	// builds makes each image once, when a test first needs it.
	builds = map[string]func() error{}
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so more of them run at once than there are cores. -parallel overrides this.
	if err := flag.Set("test.parallel", "10"); err != nil {
		log.Fatal(err)
	}
	var err error
	if scratch, err = tether.New("everyshard-fleet-"); err != nil {
		log.Fatal(err)
	}
	for _, image := range []string{stock, patched, library} {
		builds[image] = sync.OnceValue(func() error { return build(context.Background(), image) })
	}
	code := m.Run()
	if err := errors.Join(shared.Stop(), scratch.Close()); err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

func binaries() map[string]string {
	paths := map[string]string{}
	for image := range builds {
		paths[image] = filepath.Join(scratch.Dir(), image)
	}
	return paths
}

func build(ctx context.Context, image string) error {
	checkout, err := rig.Checkout(ctx)
	if err != nil {
		return err
	}
	main := filepath.Join(checkout, probeDir, "sharedmain")
	switch image {
	case library:
		main = filepath.Join(checkout, probeDir, "library")
	case patched:
		module := filepath.Join(scratch.Dir(), "module")
		if err := extractProbe(checkout, module); err != nil {
			return err
		}
		if err := rig.Patch(ctx, checkout, module); err != nil {
			return err
		}
		main = filepath.Join(module, "sharedmain")
	}
	return rig.Build(ctx, main, binaries()[image])
}

// extractProbe makes the probe a module of its own, with this module's requirements and none on it.
func extractProbe(checkout, module string) error {
	if err := os.CopyFS(module, os.DirFS(filepath.Join(checkout, probeDir))); err != nil {
		return err
	}
	goMod, modErr := os.ReadFile(filepath.Join(checkout, "go.mod"))
	goSum, sumErr := os.ReadFile(filepath.Join(checkout, "go.sum"))
	if err := errors.Join(modErr, sumErr); err != nil {
		return err
	}
	file, err := modfile.Parse("go.mod", goMod, nil)
	if err != nil {
		return err
	}
	if err := file.AddModuleStmt(file.Module.Mod.Path + "/" + probeDir); err != nil {
		return err
	}
	return errors.Join(
		os.RemoveAll(filepath.Join(module, "library")),
		os.WriteFile(filepath.Join(module, "go.mod"), modfile.Format(file.Syntax), 0o644),
		os.WriteFile(filepath.Join(module, "go.sum"), goSum, 0o644),
	)
}
