package adoption

import (
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/everyshard/everyshard/internal/patch/graft"
	"github.com/everyshard/everyshard/internal/patch/knative"
)

const ours = graft.OurModule + "/"

// layers says what each package may import besides the standard library. An
// entry that ends in a slash stands for everything under it.
var layers = map[string][]string{
	"compat":            {},
	"sharding":          {"golang.org/x/crypto/blake2b"},
	"internal/bucket":   {"k8s.io/apimachinery/"},
	"internal/protocol": {ours + "internal/bucket"},
	"internal/engine": {
		ours + "compat", ours + "internal/bucket", ours + "internal/protocol",
		"k8s.io/api/", "k8s.io/apimachinery/", "k8s.io/client-go/", "go.uber.org/zap",
		"knative.dev/pkg/reconciler", "knative.dev/pkg/hash", "knative.dev/pkg/logging",
	},
	"internal/telemetry":   {ours + "internal/engine", ours + "internal/protocol", "go.opentelemetry.io/otel", "go.opentelemetry.io/otel/"},
	"internal/argoreplica": {ours + "compat", ours + "sharding"},
	"internal/patch/...":   {graft.OurModule, ours + "internal/patch/", "golang.org/x/mod/"},
}

func isStandard(pkg string) bool { return !strings.Contains(strings.Split(pkg, "/")[0], ".") }

func importsOf(t *testing.T, pattern string) []string {
	t.Helper()
	return strings.Fields(run(t, root, "go", "list", "-f", `{{join .Imports "\n"}}`, "./"+pattern))
}

func TestLayers(t *testing.T) {
	for pattern, allowed := range layers {
		for _, pkg := range importsOf(t, pattern) {
			if !isStandard(pkg) && !slices.ContainsFunc(allowed, func(entry string) bool {
				return pkg == entry || strings.HasSuffix(entry, "/") && strings.HasPrefix(pkg, entry)
			}) {
				t.Errorf("%s imports %s, which its layer may not", pattern, pkg)
			}
		}
	}
}

func TestProtocolDoesNoIO(t *testing.T) {
	for _, pkg := range importsOf(t, "internal/protocol") {
		if top := strings.Split(pkg, "/")[0]; slices.Contains([]string{"context", "log", "net", "os", "sync", "syscall"}, top) {
			t.Errorf("internal/protocol imports %s", pkg)
		}
	}
}

// `go mod vendor` prunes before a diff is applied, so the patch can count only
// on the packages that the stock package it goes into needs.
func TestPatchImportsOnlyWhatStockReaches(t *testing.T) {
	d := graft.NewDraft(os.DirFS(strings.TrimSpace(run(t, root, "go", "list", "-m", "-f", "{{.Dir}}", knative.Module))))
	stamp, err := knative.Tree{Go: "1.23"}.Target().Apply(d)
	if err != nil {
		t.Fatal(err)
	}
	for _, pkg := range knative.Packages {
		if !slices.Contains(stamp.Dirs(), knative.Relocation.Destination(pkg)) {
			t.Errorf("%s is not injected", pkg)
		}
	}

	for _, dir := range []string{"leaderelection", "controller"} {
		stock := strings.Fields(run(t, root, "go", "list", "-deps", path.Join(knative.Module, dir)))
		patched, err := knative.Reach(d, dir)
		if err != nil {
			t.Fatal(err)
		}
		for _, pkg := range patched {
			if !isStandard(pkg) && !slices.Contains(stock, pkg) && !strings.HasPrefix(pkg, path.Join(knative.Module, knative.Relocation.Dir)) {
				t.Errorf("patched %s imports %s, which the stock one does not reach", dir, pkg)
			}
		}
	}
}

// A go:build line lowers a file's Go version, and vet then reports what that version lacks.
func TestInjectedCodeNeedsOnlyGo123(t *testing.T) {
	scratch := t.TempDir()
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	var packages []string
	for _, pkg := range append([]string{"sharding"}, knative.Packages...) {
		packages = append(packages, "./"+pkg)
		for _, name := range strings.Fields(run(t, root, "go", "list", "-f", `{{join .GoFiles " "}}`, "./"+pkg)) {
			source, err := os.ReadFile(filepath.Join(root, pkg, name))
			must(t, err)
			lowered := filepath.Join(scratch, strconv.Itoa(len(overlay.Replace)))
			must(t, os.WriteFile(lowered, append([]byte("//go:build go1.23\n\n"), source...), 0o600))
			overlay.Replace[filepath.Join(pkg, name)] = lowered
		}
	}
	data, err := json.Marshal(overlay)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(scratch, "overlay.json"), data, 0o600))
	run(t, root, "go", append([]string{"vet", "-trimpath", "-stdversion", "-overlay", filepath.Join(scratch, "overlay.json")}, packages...)...)
}
