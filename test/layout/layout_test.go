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

var (
	kubernetes = []string{"k8s.io/api/...", "k8s.io/apimachinery/...", "k8s.io/client-go/...", "k8s.io/utils/ptr"}
	// stateMachines are the injected packages that must be pure.
	stateMachines = []string{"machine", "drain", "claims", "balance", "cohort", "fence", "ordinal"}
)

// in names injected packages from the module's root.
func in(packages ...string) (names []string) {
	for _, pkg := range packages {
		names = append(names, injected+pkg)
	}
	return names
}

// layers says what each package may import besides the standard library, tests
// aside. A name that ends in "/..." includes everything under it, and the first
// row that names a package is its own.
var layers = []struct {
	pkg     string
	imports []string
}{
	{root, in("label")},
	{"compat", in("knative/env", "argocd/env")},
	{"internal/envref", nil},
	{"sharding", []string{"golang.org/x/crypto/blake2b"}},
	{"podtemplate", []string{"compat", "k8s.io/..."}},
	{"leaderelection", append(in("knative", "report/telemetry"), "knative.dev/pkg/...", "k8s.io/...", "golang.org/x/sync/errgroup")},

	{injected + "machine", nil},
	{injected + "drain", in("machine")},
	{injected + "claims", in("machine")},
	{injected + "balance", in("machine", "claims")},
	{injected + "cohort", in("machine", "claims", "balance")},
	{injected + "fence", in("machine", "claims")},
	{injected + "ordinal", in("machine")},

	{injected + "label", nil},
	{injected + "backlog", nil},
	{injected + "leasename", in("claims")},
	{injected + "gate", in("machine", "drain")},
	{injected + "caches", append(in("machine"), kubernetes...)},
	{injected + "handover", in("machine", "caches")},
	{injected + "claims/codec", append(in("machine", "claims", "label"), kubernetes...)},
	{injected + "report", append(in("machine", "drain", "gate", "label"), kubernetes...)},
	{injected + "report/telemetry", append(in("report"), "go.opentelemetry.io/otel/...")},
	{injected + "runner", append(in("machine", "drain", "gate", "label", "report"), kubernetes...)},
	{injected + "leasemode", append(in("machine", "gate", "report", "runner", "caches", "handover", "label", "claims/...", "balance"), kubernetes...)},
	{injected + "statefulset", append(in("machine", "gate", "report", "runner", "caches", "handover", "label", "ordinal"), kubernetes...)},

	{injected + "knative/env", nil},
	{injected + "knative/bucket", []string{"k8s.io/apimachinery/pkg/types"}},
	{injected + "knative/direct", append(in("report", "runner"), kubernetes...)},
	{injected + "knative", slices.Concat(in("knative/...", "backlog", "leasename", "machine", "gate", "report", "runner", "caches", "claims", "leasemode", "ordinal", "statefulset"), kubernetes, []string{
		"go.uber.org/zap",
		"knative.dev/pkg/changeset", "knative.dev/pkg/hash", "knative.dev/pkg/logging", "knative.dev/pkg/network", "knative.dev/pkg/reconciler", "knative.dev/pkg/system",
	})},
	{injected + "ctrlruntime/buckets", append(in("claims", "leasename"), "k8s.io/apimachinery/pkg/types")},
	{injected + "ctrlruntime/env", in("ctrlruntime/buckets")},
	{injected + "ctrlruntime", slices.Concat(
		in("ctrlruntime/...", "backlog", "leasename", "machine", "gate", "report", "runner", "caches", "claims", "balance", "cohort", "leasemode"),
		kubernetes, []string{"github.com/prometheus/client_golang/prometheus"},
	)},
	{injected + "argocd/env", nil},
	{injected + "argocd/planlease", append(in("label"), append(kubernetes, "sharding")...)},
	{injected + "argocd/fencename", append(in("fence"), "sharding")},
	{injected + "argocd", slices.Concat(in("argocd/...", "machine", "gate", "report", "runner", "label", "claims/...", "fence"), kubernetes, []string{
		"sharding", "github.com/prometheus/client_golang/prometheus",
	})},

	// The routes are given what to patch, and import no target.
	{"internal/patch/route", []string{root, "internal/patch/advice", "internal/patch/change", "internal/patch/gomod", "internal/patch/graft"}},
	{"internal/patch/advice", []string{"internal/patch/gomod", "internal/patch/graft"}},
	// The patcher copies the injected code as text, and never runs it.
	{"internal/patch/...", []string{root, "internal/patch/...", others}},
	// Commands read what the injected code writes, and never take part in a fleet.
	{"internal/cli/...", append(
		in("label", "ordinal", "claims/...", "fence", "knative/bucket", "leasename", "argocd/fencename", "argocd/planlease", "cohort", "ctrlruntime/buckets", "ctrlruntime/env"),
		root, "internal/cli/...", "internal/envref", "internal/patch", "compat", "sharding", "podtemplate", others,
	)},
	{"cmd/everyshard", []string{"internal/cli"}},
	{"hack/upstream", []string{root, "internal/patch/...", others}},

	{"test/simulation/...", append(in(append(stateMachines, "leasename")...), "test/simulation/...")},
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
		t.Errorf("%s belongs to no layer: give it a row here and in docs/design.md", pkg)
	}
}
