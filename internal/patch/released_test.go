package patch

import (
	"os"
	"path"
	"path/filepath"
	"testing"

	"github.com/everyshard/everyshard/internal/patch/graft"
)

// A releasedDiff is a file of testdata that has what a release wrote, but for the files that it added.
type releasedDiff struct {
	name string
	// dirs get the added files. The first has the stamp.
	dirs []string
}

var (
	replaceDiff   = releasedDiff{"replace.diff", []string{copyPath, vendoredPath}}
	vendorDiff    = releasedDiff{"vendor.diff", []string{vendoredPath}}
	argoCDDiff    = releasedDiff{"argocd.diff", []string{"."}}
	resolversDiff = releasedDiff{"resolvers.diff", []string{"."}}
)

var importsInjection = files{"injection.go": "package main\n\nimport _ \"knative.dev/pkg/injection\"\n"}

func vendoredApp(p place) { p.app("v0.1.0", "").run("go", "mod", "vendor") }

func appWithInjection(p place) {
	p.write(importsInjection).app("v0.5.0", "").run("go", "mod", "vendor")
}

func argoCDCheckout(p place) { p.must(os.CopyFS(p.dir, os.DirFS("argocd/testdata/fixture"))) }

func tektonCheckout(p place) { p.write(importsInjection).tekton("v0.5.0") }

// applyReleased applies a commit's diffs. Each added file gets a stand-in, and the stamp its digest.
func (p place) applyReleased(commit string, diffs []releasedDiff) {
	p.Helper()
	for _, diff := range diffs {
		file, err := filepath.Abs(filepath.Join("testdata", commit, diff.name))
		p.must(err)
		p.run("git", "apply", "--unidiff-zero", file)

		stamped := p.at(diff.dirs[0])
		stamp, err := graft.ReadStamp(os.DirFS(stamped.dir))
		p.must(err)
		for name, digest := range stamp.Added {
			standIn := "package " + path.Base(path.Dir(name)) + "\n"
			stamped.edit(graft.StampFile, name+`": "`+digest, name+`": "`+graft.Digest([]byte(standIn)))
			for _, dir := range diff.dirs {
				p.at(dir).write(files{name: standIn})
			}
		}
	}
}

func TestTreesThatReleasesPatched(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		commit string
		make   func(place)
		diffs  []releasedDiff
	}{
		"0.1.0 replace":        {"921e62d", vendoredApp, []releasedDiff{replaceDiff}},
		"0.1.0 vendor":         {"921e62d", vendoredApp, []releasedDiff{vendorDiff}},
		"0.1.0 Argo CD":        {"921e62d", argoCDCheckout, []releasedDiff{argoCDDiff}},
		"0.2.0 replace":        {"8a7be89", appWithInjection, []releasedDiff{replaceDiff}},
		"0.2.0 vendor":         {"8a7be89", appWithInjection, []releasedDiff{vendorDiff}},
		"0.2.0 Argo CD":        {"8a7be89", argoCDCheckout, []releasedDiff{argoCDDiff}},
		"0.2.0 Tekton replace": {"8a7be89", tektonCheckout, []releasedDiff{replaceDiff, resolversDiff}},
		"0.2.0 Tekton vendor":  {"8a7be89", tektonCheckout, []releasedDiff{vendorDiff, resolversDiff}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPlace(t)
			test.make(p)
			if test.diffs[0].name != argoCDDiff.name {
				p.edit(vendoredPath+"/hash/hash.go", "package", "// The project has a patch of its own.\npackage")
			}
			stock := p.snapshot()
			if test.diffs[0].name == vendorDiff.name {
				p.gitApplyDiff(p)
			}
			p.patch()
			fresh := p.snapshot()
			p.undo()

			p.applyReleased(test.commit, test.diffs)
			p.undo()
			p.wantFiles(stock)

			p.applyReleased(test.commit, test.diffs)
			p.wantRefusal(Check, "stale")
			p.patch()
			p.wantFiles(fresh)
			p.undo()
			p.wantFiles(stock)
		})
	}
}
