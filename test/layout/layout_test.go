package layout

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const (
	module   = "github.com/everyshard/everyshard"
	injected = "internal/injected/"

	// root is the package that embeds the injected sources.
	root = "."
	// others stands for every package of another module.
	others = "*"
)

// layers says what each package may import besides the standard library, tests
// aside. A name that ends in "/..." includes everything under it, and the first
// row that names a package is its own.
var layers = []struct {
	pkg     string
	imports []string
}{
	{root, nil},
	{"compat", nil},
	{"internal/envref", nil},
	{"sharding", []string{"golang.org/x/crypto/blake2b"}},
	{"podtemplate", []string{"compat", "k8s.io/..."}},
	{"leaderelection", []string{injected + "knative", injected + "report/telemetry", "knative.dev/pkg/...", "k8s.io/...", "golang.org/x/sync/errgroup"}},

	{injected + "gate", nil},
	{injected + "caches", []string{"k8s.io/apimachinery/...", "k8s.io/client-go/rest", "k8s.io/utils/ptr"}},
	{injected + "label", nil},
	{injected + "ordinal", nil},
	{injected + "leases", nil},
	{injected + "report", []string{injected + "gate", injected + "label", injected + "ordinal", injected + "leases", "k8s.io/api/core/v1", "k8s.io/apimachinery/..."}},
	{injected + "report/telemetry", []string{injected + "report", injected + "ordinal", "go.opentelemetry.io/otel/..."}},
	{injected + "member", []string{
		injected + "caches", injected + "gate", injected + "label", injected + "ordinal", injected + "leases", injected + "report",
		"k8s.io/api/...", "k8s.io/apimachinery/...", "k8s.io/client-go/...", "k8s.io/utils/ptr",
	}},
	{injected + "knative/bucket", []string{"k8s.io/apimachinery/pkg/types"}},
	{injected + "knative", []string{
		"compat", injected + "caches", injected + "gate", injected + "ordinal", injected + "leases", injected + "report", injected + "member", injected + "knative/bucket",
		"k8s.io/apimachinery/...", "k8s.io/client-go/kubernetes", "k8s.io/client-go/rest", "go.uber.org/zap",
		"knative.dev/pkg/changeset", "knative.dev/pkg/hash", "knative.dev/pkg/logging", "knative.dev/pkg/network", "knative.dev/pkg/reconciler", "knative.dev/pkg/system",
	}},
	{injected + "argocd/fencename", []string{"sharding", injected + "leases"}},
	{injected + "argocd", []string{
		"compat", "sharding", injected + "argocd/fencename", injected + "gate", injected + "leases", injected + "member", injected + "report",
		"k8s.io/api/...", "k8s.io/apimachinery/...", "k8s.io/client-go/...", "k8s.io/utils/ptr", "github.com/prometheus/client_golang/prometheus",
	}},

	// The patcher copies the injected code as text, and never runs it.
	{"internal/patch/...", []string{root, "internal/patch/...", others}},
	// Commands read what the injected code writes, and never take part in a fleet.
	{"internal/cli/...", []string{
		root, "internal/cli/...", "internal/envref", "internal/patch", "compat", "sharding", "podtemplate",
		injected + "ordinal", injected + "leases", injected + "report", injected + "label", injected + "knative/bucket", injected + "argocd/fencename", others,
	}},
	{"cmd/everyshard", []string{"internal/cli"}},
	{"hack/upstream", []string{root, "internal/patch/...", others}},

	{"test/simulation/...", []string{"test/simulation/...", injected + "ordinal", injected + "leases"}},
	// It stands in for Argo CD and the wrappers.
	{"test/internal/argoprobe/...", []string{"test/...", "sharding", injected + "argocd", others}},
	// The rig and the suite judge pods from outside, so they know nothing of the protocol.
	{"test/...", []string{"test/...", "internal/envref", "compat", "sharding", "leaderelection", others}},
}

// graph has the imports of each of our packages. Ours are named from the module's root.
func graph(t *testing.T) map[string][]string {
	t.Helper()
	listing, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	imports := map[string][]string{}
	for line := range strings.Lines(strings.NewReplacer(module+"/", "", module, root).Replace(string(listing))) {
		names := strings.Fields(line)
		imports[names[0]] = names[1:]
	}
	return imports
}

func matches(pattern, pkg string) bool {
	parent, subtree := strings.CutSuffix(pattern, "/...")
	return pkg == parent || subtree && strings.HasPrefix(pkg, parent+"/")
}

func TestImportsFollowTheLayers(t *testing.T) {
	packages := graph(t)
next:
	for pkg, imports := range packages {
		for _, layer := range layers {
			if !matches(layer.pkg, pkg) {
				continue
			}
			for _, imported := range imports {
				_, ours := packages[imported]
				standard := !ours && !strings.Contains(strings.Split(imported, "/")[0], ".")
				if !standard && !slices.ContainsFunc(layer.imports, func(p string) bool { return matches(p, imported) || p == others && !ours }) {
					t.Errorf("%s imports %s", pkg, imported)
				}
			}
			continue next
		}
		t.Errorf("%s belongs to no layer: give it a row here and in docs/architecture.md", pkg)
	}
}

func TestStateMachinesDoNoIO(t *testing.T) {
	packages := graph(t)
	for _, machine := range []string{injected + "ordinal", injected + "leases"} {
		if len(packages[machine]) == 0 {
			t.Fatalf("%s was not found", machine)
		}
		for _, pkg := range packages[machine] {
			if top := strings.Split(pkg, "/")[0]; slices.Contains([]string{"context", "log", "net", "os", "sync", "syscall"}, top) {
				t.Errorf("%s imports %s", machine, pkg)
			}
		}
	}
}
