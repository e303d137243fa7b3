package patch

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/everyshard/everyshard"
	"github.com/everyshard/everyshard/internal/patch/graft"
)

const (
	copyPath     = "third_party/knative.dev/pkg"
	inCopy       = copyPath + "/"
	vendoredPath = "vendor/knative.dev/pkg"
)

func TestPatchAndUndo(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ more, builds string }{
		"no replace":                  {"", "v0.1.0"},
		"replace by a directory":      {"\nreplace knative.dev/pkg => \"../my fork\" // see our wiki\n", "directory"},
		"replace by another module":   {"\nreplace knative.dev/pkg => example.com/fork v0.9.0\n", "fork"},
		"replace by another version":  {"\nreplace knative.dev/pkg v0.1.0 => knative.dev/pkg v0.2.0\n", "v0.2.0"},
		"replace of an unused pin":    {"\nreplace knative.dev/pkg v0.2.0 => example.com/fork v0.9.0\n", "v0.1.0"},
		"replace of the pin and rest": {"\nreplace (\n\tknative.dev/pkg => example.com/fork v0.9.0\n\tknative.dev/pkg v0.1.0 => \"../my fork\"\n)\n", "directory"},
	} {
		for _, vendored := range []bool{false, true} {
			t.Run(name+map[bool]string{true: ", vendored"}[vendored], func(t *testing.T) {
				t.Parallel()
				p := newPlace(t)
				p.at("../my fork").write(miniature("directory"))
				p.app("v0.1.0", test.more)
				if vendored {
					p.run("go", "mod", "vendor")
				}
				stock := p.snapshot()
				p.wantRefusal(Check, "not patched")

				p.patch()
				p.wantOutput("patched " + test.builds)
				if vendored {
					p.wantVendorAsGoMakesIt("mod")
				}
				p.undo()
				p.wantFiles(stock)

				p.patch()
				goMod := p.snapshot()["go.mod"]
				p.run("go", "mod", "tidy")
				if tidied := p.snapshot()["go.mod"]; tidied != goMod {
					t.Errorf("go mod tidy changed go.mod from\n%s\nto\n%s", goMod, tidied)
				}
				p.wantUpToDate()
				p.undo()
				p.wantFiles(stock)
			})
		}
	}
}

func TestCopyHoldsWhatItShould(t *testing.T) {
	t.Parallel()
	for version, metrics := range map[string]bool{"v0.1.0": false, "v0.3.0": true} {
		p := newPlace(t).app(version, "")
		p.patch()
		p.wantOutput("patched " + version)
		got := p.at(copyPath).snapshot()
		for name, want := range map[string]bool{
			"LICENSE": true, "docs/logo.png": true, ".github": false,
			"internal/everyshard/knative/env/env.go":            true,
			"internal/everyshard/fence/fence.go":                false,
			"internal/everyshard/knative/engine_test.go":        false,
			"internal/everyshard/report/telemetry/telemetry.go": metrics,
			"controller/everyshard_metrics.go":                  metrics,
		} {
			if _, ok := got[name]; ok != want {
				t.Errorf("%s: has %s: %t, want %t", version, name, ok, want)
			}
		}
		if info, err := os.Stat(p.at(inCopy + "LICENSE").dir); err != nil || info.Mode()&0o200 == 0 {
			t.Errorf("the copy is not writable: %v, %v", info, err)
		}

		elsewhere := newPlace(t).app(version, "")
		elsewhere.patch()
		elsewhere.wantFiles(p.snapshot())
	}
}

func TestNewPin(t *testing.T) {
	t.Parallel()
	for _, vendored := range []bool{false, true} {
		p := newPlace(t).app("v0.1.0", "")
		if vendored {
			p.run("go", "mod", "vendor")
		}
		p.patch()
		p.run("go", "get", "knative.dev/pkg@v0.2.0")
		p.wantRefusal(Check, `made from "knative.dev/pkg@v0.1.0", and the pin is now "knative.dev/pkg@v0.2.0"`)
		p.patch()
		p.wantOutput("patched v0.2.0")

		fresh := newPlace(t).app("v0.2.0", "")
		fresh.patch()
		p.at(copyPath).wantFiles(fresh.at(copyPath).snapshot())
		if vendored {
			p.wantVendorAsGoMakesIt("mod")
		}
		p.undo()
		p.wantOutput("v0.2.0")
	}
}

func TestNewPinWithNewerRequirements(t *testing.T) {
	t.Parallel()
	p := newPlace(t).app("v0.3.0", "")
	p.run("go", "mod", "vendor")
	p.patch()
	p.run("go", "get", "knative.dev/pkg@v0.4.0")
	goMod := p.snapshot()["go.mod"]

	report, err := Apply(t.Context(), p.dir)
	p.must(err)
	p.wantNote(report, `newer versions of "go.opentelemetry.io/otel". Run `+"`go mod tidy`")
	if got := p.snapshot()["go.mod"]; got != goMod {
		t.Errorf("go.mod changed to\n%s", got)
	}
	p.wantRefusal(Check, "go mod tidy")
	p.run("go", "mod", "tidy")
	p.run("go", "mod", "vendor")
	p.wantUpToDate()
	p.wantOutput("patched v0.4.0")
}

func TestFailureAfterWritingPutsEverythingBack(t *testing.T) {
	t.Parallel()
	p := newPlace(t).app("v0.1.0", "")
	p.run("go", "mod", "vendor")
	p.patch()
	p.run("go", "get", "knative.dev/pkg@v0.3.0") // It needs a module that go.sum lacks, so vendoring fails.
	p.wantRefusal(Apply, "everyshard patch --undo && go mod tidy && go mod vendor && everyshard patch")

	p.wantNote(p.undo(), "go mod tidy")
	p.run("go", "mod", "tidy")
	p.run("go", "mod", "vendor")
	p.patch()
	p.wantOutput("patched v0.3.0")
}

// interruptedOnce is a context that ends as soon as a file exists.
type interruptedOnce struct {
	context.Context
	exists string
}

func (c interruptedOnce) Err() error {
	if _, err := os.Stat(c.exists); err == nil {
		return context.Canceled
	}
	return nil
}

func TestInterruptPutsEverythingBack(t *testing.T) {
	t.Parallel()
	p := newPlace(t).app("v0.1.0", "")
	p.run("go", "mod", "vendor")
	for _, written := range []string{inCopy + "LICENSE", vendoredPath + "/leaderelection/everyshard.go"} {
		p.wantRefusal(func(ctx context.Context, dir string, _ ...string) (Report, error) {
			return Apply(interruptedOnce{ctx, p.at(written).dir}, dir)
		}, "interrupted")
	}
}

// A killed process has taken the first of its steps, and may leave a temporary file for the next.
func TestKilledUndoIsFinishedByTheNext(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(place) (stock files){
		"replace": func(p place) files {
			p.app("v0.1.0", "").run("go", "mod", "vendor")
			defer p.run("go", "mod", "tidy")
			defer p.patch()
			return p.snapshot()
		},
		"vendor": func(p place) files {
			p.app("v0.1.0", "").run("go", "mod", "vendor")
			defer p.applyDiff(p)
			return p.snapshot()
		},
		"in place": func(p place) files {
			defer p.patch()
			return p.write(miniature("checkout")).snapshot()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			patched := newPlace(t)
			stock := prepare(patched)
			r, err := (&job{dir: patched.dir}).route(t.Context(), dependencies[0])
			patched.must(err)
			undo, err := r.Undo()
			patched.must(err)

			steps := undo.Steps()
			for taken, next := range steps {
				p := newPlace(t)
				p.must(os.CopyFS(p.dir, os.DirFS(patched.dir)))
				p.must(steps[:taken].Apply(t.Context(), p.dir, nil))
				if next.After.Exists {
					p.write(files{path.Join(path.Dir(next.Path), ".everyshard-new"): "half a fi"})
				}
				p.undo()
				p.wantFiles(stock)
			}
		})
	}
}

// A patch that is killed while it writes the stamp leaves only a temporary file. Release 0.1.0 could leave several.
func TestUndoRemovesLeftoversThatHaveNoStamp(t *testing.T) {
	t.Parallel()
	p := newPlace(t).app("v0.1.0", "")
	stock := p.snapshot()
	p.write(files{inCopy + ".everyshard-A": "", inCopy + "hash/.everyshard-B": ""}).undo()
	p.wantFiles(stock)
}

func TestUndoRemovesEmptiedDirectories(t *testing.T) {
	t.Parallel()
	p := newPlace(t).app("v0.1.0", "")
	stock := p.snapshot()
	p.patch()
	p.must(os.Remove(p.at(inCopy + "docs/logo.png").dir))
	p.must(os.RemoveAll(p.at(inCopy + "internal/everyshard").dir))
	p.undo()
	p.wantFiles(stock)
}

func TestModfileFlagIsNamed(t *testing.T) {
	p := newPlace(t).app("v0.1.0", "")
	t.Setenv("GOFLAGS", "-trimpath -modfile=go.local.mod")
	for _, operation := range []Operation{Apply, Check, Undo} {
		p.wantRefusal(operation, "take -modfile out of GOFLAGS")
	}
}

func TestCheckAndRepair(t *testing.T) {
	t.Parallel()
	remove := func(name string) func(place) { return func(p place) { p.must(os.RemoveAll(p.at(name).dir)) } }
	for name, test := range map[string]struct {
		damage func(place)
		says   string
	}{
		"file missing": {remove(inCopy + "hash"), `lacks "hash/dropped.go", "hash/hash.go"`},
		"copy missing": {remove("third_party"), "not patched"},
		"killed halfway": {func(p place) {
			p.must(os.Rename(p.at(inCopy+"hash/hash.go").dir, p.at(inCopy+"hash/.everyshard-TEMPORARY").dir))
		}, `lacks "hash/hash.go"`},
		"replace dropped": {func(p place) { p.run("go", "mod", "edit", "-dropreplace=knative.dev/pkg") }, `not in effect: "go.mod"`},
		"replace of one version only": {func(p place) {
			p.edit("go.mod", "replace knative.dev/pkg", "replace knative.dev/pkg v0.1.0")
		}, "does not replace every version"},
		"vendor unpatched": {remove(vendoredPath + "/controller/everyshard.go"), vendoredPath + "/controller/everyshard.go"},
		"older everyshard": {func(p place) { p.edit(inCopy+graft.StampFile, everyshard.Version, "0.0.1") }, `patched by everyshard "0.0.1"`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPlace(t).app("v0.1.0", "")
			p.run("go", "mod", "vendor")
			p.patch()
			test.damage(p)
			p.wantRefusal(Check, test.says)
			p.patch()
			p.wantOutput("patched v0.1.0")
			p.wantVendorAsGoMakesIt("mod")
		})
	}
}

func TestOtherSourcesOfOurs(t *testing.T) {
	p := newPlace(t).app("v0.1.0", "")
	p.run("go", "mod", "vendor")
	p.patch()

	defer inject(injected)
	inject(injected.with(files{"internal/injected/knative/engine.go": "package knative\n\nconst Label = \"newer \"\n"}))
	t.Setenv("GOPROXY", "off")
	t.Setenv("GOMODCACHE", t.TempDir())
	p.wantRefusal(Check, "stale")
	p.patch()
	p.wantOutput("newer v0.1.0")
	p.wantVendorAsGoMakesIt("mod")
	if _, err := os.Stat(p.at(inCopy + "internal/everyshard/knative/env").dir); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a package that is no longer injected stayed: %v", err)
	}
}

func TestForkChanges(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	fork := p.at("forks/pkg").write(miniature("before").with(files{".git/HEAD": "", "vendor/modules.txt": "", "tools/go.mod": "module tools\n"}))
	p.must(os.Chmod(fork.at("hack/update.sh").dir, 0o755))
	p.must(os.Symlink("../LICENSE", fork.at("hash/LICENSE").dir))
	p.must(os.Symlink("..", fork.at("hash/loop").dir))
	p.app("v0.1.0", "\nreplace knative.dev/pkg => ./forks/pkg\n").patch()

	got := p.at(copyPath).snapshot()
	for _, name := range []string{".git", "vendor", "tools", "hash/loop"} {
		if _, ok := got[name]; ok {
			t.Errorf("%s was copied", name)
		}
	}
	if got["hash/LICENSE"] != got["LICENSE"] {
		t.Errorf("a link was copied as %q", got["hash/LICENSE"])
	}
	p.run("./" + inCopy + "hack/update.sh")

	fork.edit("leaderelection/elect.go", "before", "after")
	p.wantRefusal(Check, "stale")
	p.patch()
	p.wantOutput("patched after")

	p.must(os.RemoveAll(p.at("third_party").dir))
	p.patch()
	p.wantOutput("patched after")
}

func TestEditsAreNeverLost(t *testing.T) {
	t.Parallel()
	p := newPlace(t).app("v0.1.0", "")
	stock := p.snapshot()
	p.patch()
	for _, name := range []string{"hash/hash.go", "controller/everyshard.go"} {
		p.edit(inCopy+name, "package", "// mine\npackage")
		for _, operation := range []Operation{Check, Apply, Undo} {
			p.wantRefusal(operation, `edited since everyshard wrote it: "`+name)
		}
		p.must(os.Remove(p.at(inCopy + name).dir))
		p.patch()
	}

	p.write(files{inCopy + ".DS_Store": ""}).wantUpToDate()
	p.must(os.Remove(p.at(inCopy + ".DS_Store").dir))
	p.write(files{inCopy + "mine.go": "package mine\n"})
	p.wantRefusal(Check, `did not write "mine.go"`)
	p.wantRefusal(Apply, `did not write "mine.go"`)
	p.wantNote(p.undo(), "mine.go")

	want := newPlace(t).write(files{inCopy + "mine.go": "package mine\n"}).snapshot().with(stock)
	p.wantFiles(want)
	p.wantRefusal(Apply, "everyshard did not write it")
	p.undo()
	p.wantFiles(want)
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	const requires = "module example.com/app\n\ngo 1.23\n\nrequire knative.dev/pkg v0.1.0\n"
	fork := func(name, old, replacement string) files {
		f := files{"go.mod": requires + "replace knative.dev/pkg => ./fork\n"}
		for path, text := range miniature("fork") {
			f["fork/"+path] = text
		}
		return f.with(files{"fork/" + name: strings.Replace(f["fork/"+name], old, replacement, 1)})
	}
	for says, tree := range map[string]files{
		"has no go.mod":                       {"main.go": ""},
		"go.mod:1":                            {"go.mod": "modul x\n"},
		"does not require knative.dev/pkg":    {"go.mod": "module example.com/app\n"},
		"cannot download knative.dev/pkg@v0.": {"go.mod": strings.Replace(requires, "v0.1.0", "v0.77.0", 1)},
		"checksum mismatch":                   {"go.mod": requires, "go.sum": "knative.dev/pkg v0.1.0 h1:" + strings.Repeat("A", 43) + "=\n"},
		"everyshard did not write it":         {"go.mod": requires, inCopy + "go.mod": "module knative.dev/pkg\n"},
		"not a directory":                     {"go.mod": requires, "third_party": "a file"},
		"is damaged":                          {"go.mod": requires, inCopy + graft.StampFile: "<<<<<<< HEAD"},
		"install a newer one":                 {"go.mod": requires, inCopy + graft.StampFile: `{"format": 2, "added": []}`},
		"cannot copy":                         {"go.mod": requires + "replace knative.dev/pkg => ./nowhere\n"},
		"has the signature func(int64) ":      fork("leaderelection/elect.go", "n int", "n int64"),
		"(*Impl).RunContext is not declared":  fork("controller/impl.go", "RunContext", "Start"),
		"older than release-1.18":             fork("go.mod", "1.23", "1.22.7"),
		"does not parse":                      fork("controller/impl.go", "struct{}", "struct{"),
		"controller/everyshard.go exists":     fork("controller/everyshard.go", "", "package controller\n"),
	} {
		t.Run(says, func(t *testing.T) {
			t.Parallel()
			newPlace(t).write(tree).wantRefusal(Apply, says)
		})
	}

	p := newPlace(t).app("v0.1.0", "")
	p.patch()
	p.at(copyPath).wantRefusal(Apply, "is a copy that everyshard made")
	if _, err := Apply(t.Context(), p.at("go.mod").dir); err == nil || !strings.Contains(err.Error(), "is not a directory") {
		t.Errorf("patching a file: %v", err)
	}
}

func TestCopySurvivesGit(t *testing.T) {
	t.Parallel()
	p := newPlace(t).app("v0.1.0", "").write(files{".gitignore": "controller\n*.png\n.*\n"})
	p.run("git", "init", "--quiet")
	stock := p.snapshot()
	if report := p.patch(); strings.Contains(strings.Join(report.Notes, ""), "git ignores") {
		t.Errorf("notes: %q", report.Notes)
	}
	p.run("git", "add", ".")
	p.run("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--quiet", "--message=Patch")
	p.run("git", "clone", "--quiet", "--config=core.autocrlf=true", ".", "../clone")

	clone := p.at("../clone")
	if !strings.Contains(clone.snapshot()[inCopy+"hash/hash.go"], "\r\n") {
		t.Fatal("the clone has no CRLF")
	}
	clone.wantUpToDate()
	clone.wantOutput("patched v0.1.0")
	clone.undo()
	want := files{".": stock["."]}
	for _, name := range []string{"go.mod", "go.sum", "main.go"} {
		want[name] = strings.ReplaceAll(stock[name], "\n", "\r\n")
	}
	clone.wantFiles(want)
}

func TestIgnoredCopyIsReported(t *testing.T) {
	t.Parallel()
	p := newPlace(t).app("v0.1.0", "").write(files{".gitignore": "pkg/\n"})
	p.run("git", "init", "--quiet")
	p.wantNote(p.patch(), "git add --force")
}

func TestSymbolicLinks(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	app := p.at("real").app("v0.1.0", "")
	p.write(files{"shared/keep": ""})
	p.must(os.Rename(app.at("go.mod").dir, p.at("shared/go.mod").dir))
	for link, target := range map[string]string{"link": "real", "real/go.mod": "../shared/go.mod", "real/third_party": "../shared"} {
		p.must(os.Symlink(target, filepath.Join(p.dir, link)))
	}
	stock := p.snapshot()

	p.at("link").patch()
	app.wantUpToDate()
	app.wantOutput("patched v0.1.0")
	p.at("link").undo()
	p.wantFiles(stock)
}
