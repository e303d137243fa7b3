// Package conformance_test runs everyshard's suite on the controller in the parent directory, built
// as it stands: so it fails until `everyshard patch` has been run there.
//
// It is a module of its own, so that the controller's go.mod needs no everyshard.
package conformance_test

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/everyshard/everyshard/test/conformance"
	"github.com/everyshard/everyshard/test/conformance/controlplane"
)

func TestConformance(t *testing.T) {
	plane := controlplane.ForTest(t, controlplane.Options{})
	binary := filepath.Join(t.TempDir(), "checksum")
	if out, err := exec.Command("go", "build", "-C", "..", "-trimpath", "-buildvcs=false", "-o", binary, ".").CombinedOutput(); err != nil {
		t.Fatalf("building the controller: %v\n%s", err, out)
	}

	conformance.CheckController(t.Context(), plane, conformance.Controller{
		Binary: binary,
		Write:  conformance.WriteConfigMaps(map[string]string{"checksum.example.com/enabled": "true"}),
		Parse:  conformance.ParseKnativeLog("Reconcile started", "Reconcile ended"),
	}).Assert(t)
}
