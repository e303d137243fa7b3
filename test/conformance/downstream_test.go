package conformance_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/everyshard/everyshard/test/internal/rig"
)

// TestDownstream patches a copy of the example, and runs the suite from the example's own module.
func TestDownstream(t *testing.T) {
	t.Parallel()
	planeForScaling(t) // The example starts its own: this skips, or fails, where that one could not.
	root, err := rig.Checkout(t.Context())
	must(t, err)
	module := t.TempDir()
	must(t, os.CopyFS(module, os.DirFS(filepath.Join(root, "examples", "checksum"))))
	must(t, rig.Patch(t.Context(), root, module))

	suite := filepath.Join(module, "conformance")
	run(t, suite, "go", "mod", "edit", "-replace", "github.com/everyshard/everyshard="+root)
	wantText(t, run(t, suite, "go", "test", "-trimpath", "-count=1", "-v", "."), "--- PASS: TestConformance")
}
