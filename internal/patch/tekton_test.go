package patch

import (
	"os"
	"strings"
	"testing"

	"github.com/everyshard/everyshard/internal/patch/tekton"
)

// tekton makes a vendored checkout of Tekton here. Its resolvers do not build on the miniature; they do in test/adoption.
func (p place) tekton(version string) place {
	p.Helper()
	p.app(version, "").run("go", "mod", "edit", "-module="+tekton.Module)
	p.run("go", "mod", "vendor")
	framework, err := os.ReadFile("tekton/testdata/framework/framework.go")
	p.must(err)
	for _, dir := range tekton.Frameworks {
		p.write(files{dir + "/framework.go": string(framework)})
	}
	return p
}

func TestTektonWithAReplace(t *testing.T) {
	t.Parallel()
	p := newPlace(t).tekton("v0.1.0")
	stock := p.snapshot()
	if summary := p.patch().Summary; !strings.Contains(summary, copyPath) || !strings.Contains(summary, "Tekton's resolvers") {
		t.Errorf("the summary is %q", summary)
	}
	p.wantOutput("patched v0.1.0")

	wrapper := tekton.Frameworks[1] + "/everyshard.go"
	p.edit(wrapper, "package", "// mine\npackage")
	for _, operation := range []Operation{Check, Apply, Undo} {
		p.wantRefusal(operation, `edited since everyshard wrote it: "`+wrapper)
	}
	p.must(os.Remove(p.at(wrapper).dir))
	p.wantRefusal(Check, wrapper)
	if summary := p.patch().Summary; summary != "Patched Tekton's resolvers in place." {
		t.Errorf("the summary is %q", summary)
	}
	p.undo()
	p.wantFiles(stock)
}

func TestTektonWrappersGoOnceUpstreamHasTheChecks(t *testing.T) {
	t.Parallel()
	p := newPlace(t).tekton("v0.1.0")
	p.patch()
	for _, dir := range tekton.Frameworks {
		p.edit(dir+"/framework.go", "id, _ :=", "r.IsLeaderFor(r.resolver.GetSelector(ctx))\nid, _ :=")
	}
	p.wantRefusal(Check, "stale")
	p.patch()
	for name, text := range p.snapshot() {
		if !strings.HasPrefix(name, "vendor") && !strings.HasPrefix(name, "third_party") && strings.Contains(name+text, "everyshard") || strings.Contains(text, "stockReconcile") {
			t.Errorf("%s is still patched", name)
		}
	}
}
