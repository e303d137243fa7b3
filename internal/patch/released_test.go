package patch

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/everyshard/everyshard/internal/patch/graft"
)

// releasedTrees make, unpatched, each tree that testdata/921e62d has a diff for.
var releasedTrees = map[string]struct {
	make func(place)
	// patched lists the directories that get the injected packages. The last has the stamp.
	patched []string
}{
	"replace": {vendoredApp, []string{vendoredPath, copyPath}},
	"vendor":  {vendoredApp, []string{vendoredPath}},
	"argocd":  {func(p place) { p.must(os.CopyFS(p.dir, os.DirFS("argocd/testdata/fixture"))) }, []string{"."}},
}

func vendoredApp(p place) { p.app("v0.1.0", "").run("go", "mod", "vendor") }

// applyReleased applies a diff that has everything that commit 921e62d wrote
// but its injected packages. Those get stand-ins, and the stamp their digests.
func (p place) applyReleased(name string, patched []string) {
	p.Helper()
	diff, err := filepath.Abs("testdata/921e62d/" + name + ".diff")
	p.must(err)
	p.run("git", "apply", diff)

	stamped := p.at(patched[len(patched)-1])
	stamp, err := graft.ReadStamp(os.DirFS(stamped.dir))
	p.must(err)
	for _, name := range slices.Sorted(maps.Keys(stamp.Added)) {
		if strings.HasPrefix(name, graft.InjectedDir) {
			standIn := "package " + path.Base(path.Dir(name)) + "\n"
			stamped.edit(graft.StampFile, stamp.Added[name], graft.Digest([]byte(standIn)))
			for _, dir := range patched {
				p.at(dir).write(files{name: standIn})
			}
		}
	}
}

func TestTreeOfTheFirstRelease(t *testing.T) {
	t.Parallel()
	for name, tree := range releasedTrees {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPlace(t)
			tree.make(p)
			stock := p.snapshot()
			if name == "vendor" {
				p.applyDiff(p)
			} else {
				p.patch()
			}
			fresh := p.snapshot()
			p.undo()

			p.applyReleased(name, tree.patched)
			p.undo()
			p.wantFiles(stock)

			p.applyReleased(name, tree.patched)
			p.wantRefusal(Check, "stale")
			p.patch()
			p.wantFiles(fresh)
			p.undo()
			p.wantFiles(stock)
		})
	}
}
