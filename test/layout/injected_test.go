package layout

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/everyshard/everyshard"
)

// sources returns the text of each injected file, tests aside, by its path.
func sources(t *testing.T) map[string]string {
	t.Helper()
	texts := map[string]string{}
	err := fs.WalkDir(everyshard.Sources, path.Clean(injected), func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(name, "_test.go") {
			return err
		}
		text, err := everyshard.Sources.ReadFile(name)
		texts[name] = string(text)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return texts
}

var (
	// pureImports leaves out every package that reaches the world.
	pureImports = []string{
		"bytes", "cmp", "crypto/sha256", "encoding/hex", "encoding/json", "errors", "fmt", "hash/fnv", "maps", "math", "math/rand/v2",
		"reflect", "regexp", "slices", "sort", "strconv", "strings", "time",
	}
	// pureNames has what may be used of the packages that are only in part pure.
	pureNames = map[string][]string{
		"time": {"Duration", "ParseDuration", "Microsecond", "Millisecond", "Second", "Minute", "Hour"},
		"rand": {"Rand", "New", "NewPCG"},
		"fmt":  {"Errorf", "Sprintf"},
	}
)

// impurities lists what lets a file do I/O, read a clock, draw on chance or run concurrently.
func impurities(t *testing.T, text string) (found []string) {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), "", text, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.ImportSpec:
			// Under another name, a package would escape pureNames.
			if pkg := strings.Trim(node.Path.Value, `"`); node.Name != nil || !slices.Contains(pureImports, pkg) && !strings.HasPrefix(pkg, module) {
				found = append(found, "an import of "+pkg)
			}
		case *ast.SelectorExpr:
			if allowed := pureNames[fmt.Sprint(node.X)]; allowed != nil && !slices.Contains(allowed, node.Sel.Name) {
				found = append(found, fmt.Sprintf("%s.%s", node.X, node.Sel))
			}
		case *ast.GoStmt, *ast.ChanType:
			found = append(found, "a goroutine or a channel")
		}
		return true
	})
	return found
}

func TestStateMachinesArePure(t *testing.T) {
	unseen := in(stateMachines...)
	for name, text := range sources(t) {
		if slices.Contains(in(stateMachines...), path.Dir(name)) {
			unseen = slices.DeleteFunc(unseen, func(pkg string) bool { return pkg == path.Dir(name) })
			for _, impurity := range impurities(t, text) {
				t.Errorf("%s has %s", name, impurity)
			}
		}
	}
	if len(unseen) > 0 {
		t.Errorf("%q were not found", unseen)
	}
}

func TestImpuritiesAreFound(t *testing.T) {
	got := impurities(t, `package p; import ("os"; clock "time"; "time"); func f(d time.Duration) { go g(time.Now(), rand.IntN(2)) }`)
	want := []string{"an import of os", "an import of time", "a goroutine or a channel", "time.Now", "rand.IntN"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// upstreamName matches the names that belong to a patched project: its own, and those of its variables.
// STATEFUL_REPLICA_COUNT is ours.
var upstreamName = regexp.MustCompile(`(?i:knative|tekton|argocd|controller-runtime)|Argo|STATEFUL_(CONTROLLER|SERVICE)`)

func TestOnlyAdaptersKnowAnUpstreamName(t *testing.T) {
	for name, text := range sources(t) {
		if found := upstreamName.FindString(text); found != "" && !matches(injected+"knative/...", name) && !matches(injected+"argocd/...", name) && !matches(injected+"ctrlruntime/...", name) {
			t.Errorf("%s has %q", name, found)
		}
	}
}

// The patcher copies what an adapter imports, directly or not.
func TestNoTreeGetsAnothersCode(t *testing.T) {
	packages := graph(t)
	for from, foreign := range map[string][]string{
		"knative":     append(in("argocd/...", "ctrlruntime/...", "cohort", "fence"), "sharding"),
		"ctrlruntime": append(in("argocd/...", "knative/...", "fence", "ordinal", "statefulset"), "sharding"),
		"argocd":      in("knative/...", "ctrlruntime/...", "balance", "leasemode", "ordinal", "statefulset", "caches"),
		"leasemode":   in("ordinal"),
		"statefulset": in("claims"),
	} {
		for reached := in(from); len(reached) > 0; reached = append(reached[1:], packages[reached[0]]...) {
			if slices.ContainsFunc(foreign, func(pattern string) bool { return matches(pattern, reached[0]) }) {
				t.Errorf("%s brings %s with it", from, reached[0])
			}
		}
	}
}
