package patch

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestWorkspace(t *testing.T) {
	t.Parallel()
	const toFork = "\nreplace knative.dev/pkg => example.com/fork v0.9.0\n"
	for name, test := range map[string]struct {
		// Module a pins v0.1.0. The others are what a's and b's go.mod, and go.work, say.
		a, pinB, b, work string
		in               string
		edits            []string
		builds, aAlone   string
	}{
		"in a member":             {pinB: "v0.1.0", in: "a", edits: []string{"a/go.mod"}, builds: "v0.1.0", aAlone: "patched v0.1.0"},
		"at the root":             {pinB: "v0.2.0", in: ".", edits: []string{"go.work"}, builds: "v0.2.0", aAlone: "v0.1.0"},
		"another pins higher":     {pinB: "v0.2.0", in: "a", edits: []string{"go.work"}, builds: "v0.2.0", aAlone: "v0.1.0"},
		"go.work replaces":        {pinB: "v0.1.0", work: toFork, in: "a", edits: []string{"go.work"}, builds: "fork", aAlone: "v0.1.0"},
		"every member replaces":   {pinB: "v0.1.0", a: toFork, b: toFork, in: "a", edits: []string{"a/go.mod", "go.work"}, builds: "fork", aAlone: "patched fork"},
		"only the other replaces": {pinB: "v0.1.0", b: toFork, in: "a", edits: []string{"go.work"}, builds: "fork", aAlone: "v0.1.0"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPlace(t)
			a, b := p.at("a").app("v0.1.0", test.a), p.at("b").app(test.pinB, test.b)
			a.run("go", "mod", "vendor")
			p.write(files{"go.work": "go 1.23\n\nuse (\n\t./a\n\t./b\n)\n" + test.work}).run("go", "work", "vendor")
			stock := p.snapshot()

			report := p.at(test.in).patch()
			if test.in == "a" && test.aAlone == "v0.1.0" {
				p.wantNote(report, "a build with GOWORK=off is not")
			}
			patched := p.snapshot()
			edits := slices.DeleteFunc([]string{"a/go.mod", "b/go.mod", "go.work"}, func(name string) bool { return stock[name] == patched[name] })
			if diff := cmp.Diff(test.edits, edits); diff != "" {
				t.Errorf("edited manifests (-want +got):\n%s", diff)
			}
			a.wantOutput("patched " + test.builds)
			b.wantOutput("patched " + test.builds)
			a.wantOutput(test.aAlone, "GOWORK=off")
			p.wantVendorAsGoMakesIt("work")

			p.at(test.in).undo()
			p.wantFiles(stock)
		})
	}
}

func TestWorkspaceRefusals(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	a, b := p.at("a").app("v0.1.0", ""), p.at("b").app("v0.1.0", "")
	p.at("pkg").write(miniature("checkout"))

	p.write(files{"go.work": "go 1.23\nuse ./a\nuse ./pkg\n"})
	a.wantRefusal(Apply, "the workspace uses knative.dev/pkg from")

	p.write(files{"go.work": "go 1.23\nuse ./a\nuse ./b\n"})
	a.patch()
	b.wantRefusal(Apply, "which everyshard has patched already")
	b.wantRefusal(Check, "which everyshard has patched already")

	p.write(files{"go.work": "go 1.23\nuse ./a\nreplace knative.dev/pkg => ./pkg\n"})
	a.wantRefusal(Check, "one copy cannot serve both")

	b.patch() // It is no longer in the workspace.
	b.wantOutput("patched v0.1.0", "GOWORK=off")
}
