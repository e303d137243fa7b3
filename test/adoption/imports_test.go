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
	"github.com/everyshard/everyshard/internal/patch/route"
)

func isStandard(pkg string) bool { return !strings.Contains(strings.Split(pkg, "/")[0], ".") }

// `go mod vendor` prunes before a diff is applied, so the patch can count only
// on the packages that the stock package it goes into needs.
func TestPatchImportsOnlyWhatStockReaches(t *testing.T) {
	d := graft.NewDraft(os.DirFS(strings.TrimSpace(run(t, root, "go", "list", "-m", "-f", "{{.Dir}}", knative.Module))))
	_, err := knative.Dependency.Target(route.Tree{Go: "1.23"}).Apply(d)
	must(t, err)
	if d.HasAdded(graft.Destination("internal/injected/argocd")) || d.HasAdded(graft.Destination("sharding")) {
		t.Errorf("Argo CD's code is among %q", d.AddedDirs())
	}

	for _, dir := range []string{"leaderelection", "controller"} {
		stock := strings.Fields(run(t, root, "go", "list", "-deps", path.Join(knative.Module, dir)))
		patched, err := d.Reach(knative.Module, dir)
		if err != nil {
			t.Fatal(err)
		}
		for _, pkg := range patched {
			if !isStandard(pkg) && !slices.Contains(stock, pkg) && !strings.HasPrefix(pkg, path.Join(knative.Module, graft.InjectedDir)) {
				t.Errorf("patched %s imports %s, which the stock one does not reach", dir, pkg)
			}
		}
	}
}

// A go:build line lowers a file's Go version, and vet then reports what that version lacks.
func TestInjectedCodeNeedsOnlyGo123(t *testing.T) {
	scratch := t.TempDir()
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	packages := []string{"./compat", "./sharding", "./internal/injected/..."}
	listing := run(t, root, "go", append([]string{"list", "-f", `{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}`}, packages...)...)
	for name := range strings.SplitSeq(strings.TrimSpace(listing), "\n") {
		source, err := os.ReadFile(name)
		must(t, err)
		lowered := filepath.Join(scratch, strconv.Itoa(len(overlay.Replace)))
		must(t, os.WriteFile(lowered, append([]byte("//go:build go1.23\n\n"), source...), 0o600))
		overlay.Replace[name] = lowered
	}
	data, err := json.Marshal(overlay)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(scratch, "overlay.json"), data, 0o600))
	run(t, root, "go", append([]string{"vet", "-trimpath", "-stdversion", "-overlay", filepath.Join(scratch, "overlay.json")}, packages...)...)
}
