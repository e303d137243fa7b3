package route

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/everyshard/everyshard/internal/patch/advice"
	"github.com/everyshard/everyshard/internal/patch/gomod"
	"github.com/everyshard/everyshard/internal/patch/graft"
)

// A project is a module, or the root of a workspace, that may require the dependency.
type project struct {
	dir string
	dep Dependency
	// mod is nil at the root of a workspace that is not a module.
	mod *gomod.Manifest
	// builds starts with the one that the go command uses in dir. In a
	// workspace, the module on its own follows.
	builds []gomod.Build
	// home is the directory of the project under which the copy goes.
	home string
}

// ForProject returns the route to a dependency of the project in dir. mod is the go.mod in dir, or nil.
func ForProject(ctx context.Context, dir string, mod *gomod.Manifest, dep Dependency, forDiff bool) (Route, error) {
	p, err := openProject(ctx, dir, mod)
	if err != nil {
		return nil, err
	}
	return p.of(dep).route(forDiff)
}

// openProject returns a project that has no dependency yet.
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

func (p *project) of(dep Dependency) *project {
	q := *p
	q.dep = dep
	q.home = q.chooseHome()
	return &q
}

func (p *project) mentions(dep Dependency) bool {
	return slices.ContainsFunc(p.manifests(), func(m *gomod.Manifest) bool { return m.Requires[dep.Module] != "" || m.Replaces(dep.Module) })
}

func (p *project) route(forDiff bool) (Route, error) {
	vendor, err := openVendor(p.dep, p.builds[0])
	switch {
	case err != nil:
		return nil, err
	case forDiff && p.usesCopy(p.builds[0]):
		return nil, fmt.Errorf("%s is patched through a replace already; run everyshard patch --undo before you change to a diff", p.dir)
	case forDiff && vendor == nil:
		return nil, fmt.Errorf("%s has no vendor directory for a diff to apply to; run `go mod vendor` first, or leave out --diff", p.dir)
	case forDiff, vendor != nil && vendor.stamp != nil && !p.usesCopy(p.builds[0]):
		return vendorRoute{p, vendor}, nil
	default:
		return replaceRoute{p}, nil
	}
}

func (p *project) Advice() []string {
	return append(advice.Notes(p.dep.Concerns, p.dir, p.manifests()), p.dep.NextStep)
}

// relative returns a path as a change set rooted at the project names it.
func (p *project) relative(path string) string { return gomod.Relative(p.dir, path) }

func (p *project) usesCopy(b gomod.Build) bool {
	source, _ := b.Source(p.dep.Module)
	return source.Dir == p.copyDir() || source.Dir == p.dirUnder(usualHome) && p.isOverwritten()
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
		if m, err = p.withoutOverwritten(m); err != nil {
			return nil, err
		}
		if manifests[i], err = m.Restore(p.dep.Module, p.copyDir()); err != nil {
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
	unpatched := p.builds[0].With(restored...)
	for _, m := range unpatched {
		if m.Module == p.dep.Module {
			return redirection{}, fmt.Errorf("the workspace uses %s from %s; run everyshard patch there, or drop it from go.work", p.dep.Module, m.Dir())
		}
	}
	source, required := unpatched.Source(p.dep.Module)
	if !required {
		return redirection{}, p.notRequired(unpatched)
	}

	if _, err := os.Stat(filepath.Join(source.Dir, graft.StampFile)); source.Dir != "" && err == nil {
		return redirection{}, fmt.Errorf("%s comes from %s, which everyshard has patched already; run this where that was done", p.dep.Module, p.describe(source))
	}

	r := redirection{source: source}
	inMod := false
	if p.mod != nil {
		alone, required := gomod.Build{p.mod}.With(restored...).Source(p.dep.Module)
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
	if !inMod || slices.ContainsFunc(unpatched, func(m *gomod.Manifest) bool { return m.Dir() != p.dir && m.Replaces(p.dep.Module) }) ||
		unpatched.IsWorkspace() && unpatched[0].Replaces(p.dep.Module) {
		r.edited = append(r.edited, p.builds[0][0])
	}
	for i, m := range r.edited {
		if m, err = p.withoutOverwritten(m); err != nil {
			return redirection{}, err
		}
		if r.edited[i], err = m.Redirect(p.dep.Module, p.copyDir()); err != nil {
			return redirection{}, err
		}
	}
	return r, nil
}

func (p *project) notRequired(b gomod.Build) error {
	return fmt.Errorf("%s does not require %s, and is not a checkout of it or of Argo CD; run everyshard patch in the module of your Knative controller or controller-runtime operator", b[0].Path, p.dep.Module)
}

// describe names a source in the same way in every checkout of the project.
func (p *project) describe(source gomod.Source) string {
	if source.Dir != "" {
		return gomod.DirPath(p.dir, source.Dir)
	}
	return source.Module.String()
}
