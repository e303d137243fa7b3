package route

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/everyshard/everyshard/internal/patch/gomod"
	"github.com/everyshard/everyshard/internal/patch/graft"
)

// The copy goes under one of these directories of the project. Many of Tekton's projects have go-licenses keep the usual
// one, and `go-licenses save --force` first deletes all of it. Knative's have it keep only a subdirectory, VENDOR-LICENSE.
const (
	usualHome = "third_party"
	spareHome = "third_party_everyshard"
)

func (p *project) dirUnder(home string) string {
	return filepath.Join(p.dir, home, filepath.FromSlash(p.dep.Module))
}

// copyPath is where the patched copy goes, from the project's directory.
func (p *project) copyPath() string { return p.home + "/" + p.dep.Module }

func (p *project) copyDir() string { return p.dirUnder(p.home) }

// chooseHome keeps a copy where it is, since a Dockerfile may name that place, and puts a new one out of the reach of go-licenses.
func (p *project) chooseHome() string {
	switch {
	case p.leadsUnder(spareHome) || exists(p.dirUnder(spareHome)):
		return spareHome
	case p.hasUsualModule():
		return usualHome
	case p.leadsUnder(usualHome) && !hasSavedLicences(os.DirFS(p.dirUnder(usualHome))):
		// The copy is not committed, and is made before each build.
		return usualHome
	case p.keepsLicences():
		return spareHome
	}
	return usualHome
}

// isOverwritten reports whether a replace still leads to an earlier copy, of which go-licenses has left only the licence.
func (p *project) isOverwritten() bool {
	return p.home == spareHome && p.leadsUnder(usualHome) && !p.hasUsualModule()
}

// withoutOverwritten takes such a replace out of a manifest.
func (p *project) withoutOverwritten(m *gomod.Manifest) (*gomod.Manifest, error) {
	if !p.isOverwritten() {
		return m, nil
	}
	return m.Restore(p.dep.Module, p.dirUnder(usualHome))
}

func (p *project) leadsUnder(home string) bool {
	return slices.ContainsFunc(p.manifests(), func(m *gomod.Manifest) bool { return m.ReplacesWith(p.dep.Module, p.dirUnder(home)) })
}

// hasUsualModule reports whether the usual place has a fork or a copy. A run that is killed can leave a copy with only its stamp.
func (p *project) hasUsualModule() bool {
	dir := p.dirUnder(usualHome)
	return exists(filepath.Join(dir, "go.mod")) || exists(filepath.Join(dir, graft.StampFile))
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}

// keepsLicences reports whether go-licenses writes to the usual home. It makes a directory there for each host in an import path.
func (p *project) keepsLicences() bool {
	home := filepath.Join(p.dir, usualHome)
	hosts, _ := fs.Glob(os.DirFS(home), "*.*")
	return slices.ContainsFunc(hosts, func(host string) bool { return hasSavedLicences(os.DirFS(filepath.Join(home, host))) })
}

var licenceName = regexp.MustCompile(`(?i)^((un)?licen[cs]e|copying)`)

// hasSavedLicences reports whether a tree has a licence that is in no module, and beside no Go file.
func hasSavedLicences(tree fs.FS) bool {
	if _, err := fs.Stat(tree, "go.mod"); err == nil {
		return false
	}
	// A tree that cannot be read shows nothing.
	names, _ := listFiles(tree, func(name string) bool { return gomod.IsOutside(tree, name) })
	return slices.ContainsFunc(names, func(licence string) bool {
		return licenceName.MatchString(path.Base(licence)) &&
			!slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(name, ".go") && path.Dir(name) == path.Dir(licence) })
	})
}

// placeNotes say why a new copy is in the spare home, or that a copy in the usual one is at risk.
func (p *project) placeNotes(old existingCopy) []string {
	const risk = usualHome + " has licences as go-licenses saves them, and `go-licenses save --force` deletes all of its directory. "
	switch {
	case !p.keepsLicences():
	case p.home == usualHome:
		return []string{risk + "To move the copy to " + spareHome + ", run `everyshard patch --undo && everyshard patch`."}
	case old.stamp == nil:
		return []string{risk + "So the copy is in " + spareHome + ": exclude that wherever you exclude " + usualHome + ", as from gofmt."}
	}
	return nil
}
