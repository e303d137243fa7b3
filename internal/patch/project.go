package patch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/everyshard/everyshard/internal/patch/gomod"
	"github.com/everyshard/everyshard/internal/patch/graft"
	"github.com/everyshard/everyshard/internal/patch/knative"
)

// copyPath is where the patched copy goes, from the project's directory.
const copyPath = "third_party/" + knative.Module

// A project is a module, or the root of a workspace, that may depend on knative.dev/pkg.
type project struct {
	dir string
	// mod is nil at the root of a workspace that is not a module.
	mod *gomod.Manifest
	// builds starts with the one that the go command uses in dir. In a
	// workspace, the module on its own follows.
	builds []gomod.Build
}

// readModule returns the go.mod in dir, or nil.
func readModule(dir string) (*gomod.Manifest, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is not a directory; name the one that holds your go.mod", dir)
	}
	mod, err := gomod.ReadMod(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return mod, err
}

func openProject(ctx context.Context, dir string, mod *gomod.Manifest) (*project, error) {
	p := &project{dir: dir, mod: mod}
	work, err := gomod.WorkFile(ctx, dir)
	if err != nil {
		return nil, err
	}
	if work != "" {
		workspace, err := gomod.ReadWorkspace(work)
		if err != nil {
			return nil, err
		}
		if workspace.Dir() == dir || slices.Contains(workspace[0].Uses, dir) {
			p.builds = append(p.builds, workspace)
		}
	}
	if mod != nil {
		p.builds = append(p.builds, gomod.Build{mod})
	}
	if len(p.builds) == 0 {
		return nil, fmt.Errorf("%s has no go.mod; name the directory that holds yours", dir)
	}
	return p, nil
}

func (p *project) copyDir() string { return filepath.Join(p.dir, filepath.FromSlash(copyPath)) }

// relative returns a path as a change set rooted at the project names it.
func (p *project) relative(path string) string {
	return filepath.ToSlash(filepath.Clean(gomod.DirPath(p.dir, path)))
}

func (p *project) usesCopy(b gomod.Build) bool {
	source, _ := b.Source(knative.Module)
	return source.Dir == p.copyDir()
}

// manifests lists every go.mod and go.work once.
func (p *project) manifests() []*gomod.Manifest {
	all := slices.Clone(p.builds[0])
	if p.mod != nil && !slices.ContainsFunc(all, func(m *gomod.Manifest) bool { return m.Path == p.mod.Path }) {
		all = append(all, p.mod)
	}
	return all
}

// restored returns the manifests as they would be without the copy.
func (p *project) restored() ([]*gomod.Manifest, error) {
	manifests := p.manifests()
	for i, m := range manifests {
		var err error
		if manifests[i], err = m.Restore(knative.Module, p.copyDir()); err != nil {
			return nil, err
		}
	}
	return manifests, nil
}

// A redirection points a project at the copy.
type redirection struct {
	// source is what the project would build without it.
	source gomod.Source
	edited []*gomod.Manifest
	notes  []string
}

// redirect puts the replace in go.mod, where it holds in and out of a
// workspace, and in go.work only if that is not enough.
func (p *project) redirect() (redirection, error) {
	restored, err := p.restored()
	if err != nil {
		return redirection{}, err
	}
	stock := p.builds[0].With(restored...)
	for _, m := range stock {
		if m.Module == knative.Module {
			return redirection{}, fmt.Errorf("the workspace uses %s from %s; run everyshard patch there, or drop it from go.work", knative.Module, m.Dir())
		}
	}
	source, required := stock.Source(knative.Module)
	if !required {
		return redirection{}, notRequired(stock)
	}

	if _, err := os.Stat(filepath.Join(source.Dir, graft.StampFile)); source.Dir != "" && err == nil {
		return redirection{}, fmt.Errorf("%s comes from %s, which everyshard has patched already; run this where that was done", knative.Module, p.describe(source))
	}

	r := redirection{source: source}
	inMod := false
	if p.mod != nil {
		alone, required := gomod.Build{p.mod}.With(restored...).Source(knative.Module)
		inMod = required && alone == source
		if required && !inMod {
			differ := fmt.Sprintf("the workspace builds %s, and go.mod alone builds %s", p.describe(source), p.describe(alone))
			if p.usesCopy(gomod.Build{p.mod}) {
				return redirection{}, fmt.Errorf("%s, so one copy cannot serve both; make them agree, or set GOWORK=off", differ)
			}
			r.notes = append(r.notes, differ+". Only go.work is patched, so a build with GOWORK=off is not.")
		}
	}
	if inMod {
		r.edited = append(r.edited, p.mod)
	}
	if !inMod || slices.ContainsFunc(stock, func(m *gomod.Manifest) bool { return m.Dir() != p.dir && m.Replaces(knative.Module) }) ||
		stock.IsWorkspace() && stock[0].Replaces(knative.Module) {
		r.edited = append(r.edited, p.builds[0][0])
	}
	for i, m := range r.edited {
		if r.edited[i], err = m.Redirect(knative.Module, p.copyDir()); err != nil {
			return redirection{}, err
		}
	}
	return r, nil
}

func notRequired(b gomod.Build) error {
	return fmt.Errorf("%s does not require %s, and is not a checkout of it or of Argo CD; run everyshard patch in your controller's module", b[0].Path, knative.Module)
}

// describe names a source in the same way in every checkout of the project.
func (p *project) describe(source gomod.Source) string {
	if source.Dir != "" {
		return gomod.DirPath(p.dir, source.Dir)
	}
	return source.Module.String()
}
