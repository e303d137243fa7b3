package argocd

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/everyshard/everyshard/internal/patch/graft"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func checkout(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/fixture")); err != nil {
		t.Fatal(err)
	}
	return dir
}

func edit(t *testing.T, name string, change func([]byte) []byte) {
	t.Helper()
	data, err := os.ReadFile(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, change(data), 0o600); err != nil {
		t.Fatal(err)
	}
}

func replace(t *testing.T, name, old, replacement string) {
	t.Helper()
	edit(t, name, func(data []byte) []byte { return bytes.Replace(data, []byte(old), []byte(replacement), 1) })
}

func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := make(map[string]string)
	if err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name] = string(must(os.ReadFile(filepath.Join(dir, name))))
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return files
}

func patch(t *testing.T, dir string) error {
	target, _ := Recognize(module)
	changes, err := target.Patch(os.DirFS(dir))
	if err != nil {
		return err
	}
	return changes.Apply(t.Context(), dir, nil)
}

func TestRecognize(t *testing.T) {
	for modulePath, want := range map[string]bool{
		module: true, project: true, project + "/v2": true, project + "/gitops-engine/v3": false, project + "-extras": false, "knative.dev/pkg": false,
	} {
		target, ok := Recognize(modulePath)
		if ok != want {
			t.Errorf("%s: recognised is %t", modulePath, ok)
		}
		if ok && modulePath != module {
			if _, err := target.Patch(os.DirFS("testdata/fixture")); !errors.Is(err, graft.ErrUnsupported) {
				t.Errorf("%s: got %v, want a refusal", modulePath, err)
			}
		}
	}
}

func TestPatchIsIdempotentAndUndoable(t *testing.T) {
	for name, prepare := range map[string]func(dir string){
		"as it is": func(string) {},
		"one Secret reader": func(dir string) {
			replace(t, filepath.Join(dir, "util/settings/settings.go"), "secretToCluster", "other")
		},
		"CRLF": func(dir string) {
			for name := range contents(t, dir) {
				edit(t, filepath.Join(dir, name), func(data []byte) []byte { return bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n")) })
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := checkout(t)
			prepare(dir)
			original := contents(t, dir)
			if err := patch(t, dir); err != nil {
				t.Fatal(err)
			}
			patched := contents(t, dir)
			for name := range patched {
				if pkg, injected := strings.CutPrefix(name, graft.InjectedDir); injected && regexp.MustCompile(`knative|ordinal|balance/|stateful\.`).MatchString(pkg) {
					t.Errorf("%s is Knative's", name)
				}
			}
			for name, text := range original {
				if strings.NewReplacer("stockSecretToCluster(*", "secretToCluster(*", "stockHandle", "handle", "stockNeed", "need", "stockCan", "can", "stock", "").Replace(patched[name]) != strings.ReplaceAll(text, "stock", "") {
					t.Errorf("%s has more than a name changed:\n%s", name, patched[name])
				}
			}
			target, _ := Recognize(module)
			if again := must(target.Patch(os.DirFS(dir))); len(again) > 0 {
				t.Errorf("a second patch changes %v", again.Paths())
			}
			if err := must(graft.Unpatch(os.DirFS(dir))).Apply(t.Context(), dir, nil); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(original, contents(t, dir)); diff != "" {
				t.Errorf("after undo: %s", diff)
			}
		})
	}
}

func TestAnUnexpectedTreeIsRefusedUntouched(t *testing.T) {
	for says, change := range map[string][3]string{
		"has Rebalance":                             {"controller/sharding/sharding.go", "Delete(string)", "Rebalance()"},
		"NewClusterSharding has the signature":      {"controller/sharding/sharding.go", "int, int, string", "int, string"},
		"does not use NewClusterSharding":           {"controller/sharding/sharding.go", "NewClusterSharding(nil, 1, 2, algorithm)", "nil"},
		"does not use RegisterClusterSecretUpdater": {"controller/controller.go", "ctrl.RegisterClusterSecretUpdater(ctx)", ""},
		"does not use RunE":                         {"cmd/argocd-application-controller/commands/command.go", "RunE", "Run"},
		"SecretToCluster is not declared":           {"util/db/db.go", "SecretToCluster", "Other"},
	} {
		dir := checkout(t)
		replace(t, filepath.Join(dir, change[0]), change[1], change[2])
		before := contents(t, dir)
		if err := patch(t, dir); !errors.Is(err, graft.ErrUnsupported) || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
		if !cmp.Equal(before, contents(t, dir)) {
			t.Errorf("%s: the tree changed", says)
		}
	}
}

func TestThePatchImportsOnlyWhatArgoCDRequires(t *testing.T) {
	dir := checkout(t)
	if err := patch(t, dir); err != nil {
		t.Fatal(err)
	}
	required := regexp.MustCompile(`^(` + module + `|k8s.io/(api|apimachinery|client-go|utils)|golang.org/x/crypto|github.com/(sirupsen/logrus|spf13/cobra|prometheus/client_golang))(/|$)`)
	for name := range contents(t, dir) {
		for _, imported := range must(graft.NewDraft(os.DirFS(dir)).Reach(module, path.Dir(name))) {
			if strings.Contains(imported, ".") && !required.MatchString(imported) {
				t.Errorf("%s imports %s", path.Dir(name), imported)
			}
		}
	}
}

func TestSkipReconcileIsIgnoredWhereTheReleaseIgnoresIt(t *testing.T) {
	dir := checkout(t)
	replace(t, filepath.Join(dir, "controller/sharding/sharding.go"), "AnnotationKeyAppSkipReconcile", "EnvAppControllerName")
	if err := patch(t, dir); err != nil {
		t.Fatal(err)
	}
	if wrapper := contents(t, dir)["controller/sharding/everyshard.go"]; !strings.Contains(wrapper, "const honoursSkipReconcile = false") {
		t.Errorf("the wrapper honours the annotation:\n%s", wrapper)
	}
}

func TestPatchedFixturePassesItsTests(t *testing.T) {
	if testing.Short() {
		t.Skip("builds another module")
	}
	dir := checkout(t)
	edit(t, filepath.Join(dir, "go.sum"), func([]byte) []byte { return must(os.ReadFile("../../../go.sum")) })
	edit(t, filepath.Join(dir, "go.mod"), func(data []byte) []byte {
		_, ours, _ := bytes.Cut(must(os.ReadFile("../../../go.mod")), []byte("require ("))
		return fmt.Appendf(data, "require (%s", ours)
	})
	if err := patch(t, dir); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), "go", "test", "-trimpath", "-mod=readonly", "-count=1", "./...")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOWORK=off", "EVERYSHARD_DISABLE=")
	if out, err := cmd.CombinedOutput(); err != nil || bytes.Count(out, []byte("ok  \t")) != 2 {
		t.Errorf("go test: %v\n%s", err, out)
	}
}
