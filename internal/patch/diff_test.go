package patch

import (
	"path/filepath"
	"strings"
	"testing"
)

// gitApplyDiff sees that Diff writes nothing, and gives its output to git apply in the directory from.
func (p place) gitApplyDiff(from place) {
	p.Helper()
	before := p.snapshot()
	report, err := Diff(p.Context(), p.dir)
	p.must(err)
	p.wantFiles(before)
	saved := place{p.T, p.TempDir()}.write(files{"everyshard.patch": report.Diff})
	from.run("git", "apply", filepath.Join(saved.dir, "everyshard.patch"))
}

// applyDiff also sees that nothing is left to patch afterwards.
func (p place) applyDiff(from place) {
	p.Helper()
	p.gitApplyDiff(from)
	p.wantUpToDate()
	if again, err := Diff(p.Context(), p.dir); again.Diff != "" || err != nil {
		p.Fatalf("a second diff: %q, %v", again, err)
	}
}

func TestVendorDiff(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		version, main, module, applyIn string
		crlf                           bool
	}{
		"at the top":                {version: "v0.3.0", main: mainGo},
		"below, applied at the top": {version: "v0.1.0", main: mainGo, module: "süb dir/app"},
		"below, applied there":      {version: "v0.1.0", main: mainGo, module: "süb dir/app", applyIn: "süb dir/app"},
		"without controller":        {version: "v0.3.0", main: strings.Replace(mainGo, `_ "knative.dev/pkg/controller"`, "", 1)},
		"CRLF":                      {version: "v0.1.0", main: mainGo, crlf: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			repository := newPlace(t)
			p := repository.at(test.module).app(test.version, "").write(files{"main.go": test.main})
			repository.run("git", "init", "--quiet")
			p.run("go", "mod", "tidy")
			p.run("go", "mod", "vendor")
			for name, text := range p.snapshot() {
				if test.crlf && strings.Contains(text, "\n") {
					p.write(files{name: strings.ReplaceAll(text, "\n", "\r\n")})
				}
			}
			stock := p.snapshot()

			p.applyDiff(repository.at(test.applyIn))
			p.wantOutput("patched " + test.version)
			p.undo()
			p.wantFiles(stock)
		})
	}
}

func TestVendorNeedsNoDownloadAndKeepsOtherPatches(t *testing.T) {
	p := newPlace(t).app("v0.1.0", "")
	p.run("go", "mod", "vendor")
	p.edit(vendoredPath+"/leaderelection/elect.go", "v0.1.0", "by hand")
	p.patch()
	p.wantOutput("patched by hand")
	p.undo()

	t.Setenv("GOPROXY", "off")
	t.Setenv("GOMODCACHE", t.TempDir())
	p.applyDiff(p)
	p.wantOutput("patched by hand")
}

func TestDiffRefusals(t *testing.T) {
	t.Parallel()
	p := newPlace(t).app("v0.1.0", "")
	p.wantRefusal(Diff, "has no vendor directory")

	p.run("go", "mod", "vendor")
	p.edit("go.mod", "v0.1.0", "v0.2.0")
	p.wantRefusal(Diff, "disagree about knative.dev/pkg")
	p.edit("go.mod", "v0.2.0", "v0.1.0")

	p.patch()
	p.wantRefusal(Diff, "patched through a replace already")
	p.undo()

	p.write(files{"main.go": "package main\n\nimport _ \"knative.dev/pkg/hash\"\n"}).run("go", "mod", "vendor")
	p.wantRefusal(Diff, "no sharding to patch")
}

func TestImportThatIsNotVendored(t *testing.T) {
	p := newPlace(t).app("v0.3.0", "").write(files{"main.go": strings.Replace(mainGo, `_ "knative.dev/pkg/controller"`, "", 1)})
	p.run("go", "mod", "vendor")
	defer inject(injected)
	inject(injected.with(files{"internal/injected/knative/env/more.go": "package env\n\nimport _ \"go.opentelemetry.io/otel\"\n"}))

	p.wantRefusal(Diff, `imports "go.opentelemetry.io/otel", which is not vendored`)
	p.wantNote(p.patch(), "vendor/ was made afresh")
	p.wantOutput("patched v0.3.0")
	p.undo()
	p.wantOutput("v0.3.0")
}

func TestUpstreamCheckout(t *testing.T) {
	t.Parallel()
	p := newPlace(t).write(miniature("checkout").with(files{"main.go": mainGo}))
	stock := p.snapshot()
	p.wantRefusal(Check, "not patched")

	p.applyDiff(p)
	byDiff := p.snapshot()
	p.undo()
	p.wantFiles(stock)
	p.patch()
	p.wantFiles(byDiff)

	p.edit("leaderelection/elect.go", "checkout", "later commit")
	p.wantUpToDate()
	p.wantOutput("patched later commit")

	p.write(files{"controller/impl.go": stock["controller/impl.go"]})
	p.wantRefusal(Check, `"controller/impl.go"`)
	p.undo()
	p.wantOutput("later commit")
}
