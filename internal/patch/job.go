package patch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/everyshard/everyshard/internal/patch/argocd"
	"github.com/everyshard/everyshard/internal/patch/gomod"
	"github.com/everyshard/everyshard/internal/patch/graft"
	"github.com/everyshard/everyshard/internal/patch/knative"
	"github.com/everyshard/everyshard/internal/patch/route"
	"github.com/everyshard/everyshard/internal/patch/tekton"
)

// A job is what one operation works on.
type job struct {
	dir     string
	forDiff bool
	// deps has one entry, which is not used, for a checkout that is patched in place.
	deps []route.Dependency
	// optional means that nobody has asked for any one of the deps, so an unsupported one is left out if there is another.
	optional bool
	notes    []string
}

type proposer func(context.Context, route.Route) (route.Proposal, error)

func newJob(ctx context.Context, dir string, modules []string, toPatch bool) (*job, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is not a directory; name the one that holds your go.mod", dir)
	}
	j := &job{dir: dir}
	for _, module := range slices.Compact(slices.Sorted(slices.Values(modules))) {
		i := slices.IndexFunc(dependencies, func(dep route.Dependency) bool { return dep.Module == module })
		if i < 0 {
			return nil, fmt.Errorf("there is no patch for the module %q; name %s or %s", module, dependencies[0].Module, dependencies[1].Module)
		}
		j.deps = append(j.deps, dependencies[i])
	}
	switch mod, err := readMod(dir); {
	case err != nil:
		return nil, err
	case mod != nil && isCheckout(mod) && len(modules) > 0:
		return nil, fmt.Errorf("%s is a checkout of %s, which is patched in place; leave out --module", dir, mod.Module)
	case mod != nil && isCheckout(mod):
		j.deps = dependencies[:1]
	case len(modules) == 0:
		j.optional = toPatch
		j.deps, j.notes, err = route.Choose(ctx, dir, mod, dependencies, toPatch)
		return j, err
	}
	return j, nil
}

// readMod returns nil if there is no go.mod, as at the root of a workspace.
func readMod(dir string) (*gomod.Manifest, error) {
	mod, err := gomod.ReadMod(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return mod, err
}

func isCheckout(mod *gomod.Manifest) bool {
	_, isArgoCD := argocd.Recognize(mod.Module)
	return isArgoCD || slices.ContainsFunc(dependencies, func(dep route.Dependency) bool { return dep.Module == mod.Module })
}

// route reads the project as it is now.
func (j *job) route(ctx context.Context, dep route.Dependency) (route.Route, error) {
	mod, err := readMod(j.dir)
	if err != nil {
		return nil, err
	} else if mod == nil {
		return route.ForProject(ctx, j.dir, nil, dep, j.forDiff)
	}
	if target, ok := argocd.Recognize(mod.Module); ok {
		return route.InPlace(j.dir, target)
	}
	for _, own := range dependencies {
		if mod.Module == own.Module {
			return route.InPlace(j.dir, own.Target(route.Tree{Go: mod.Go}), own.NextStep)
		}
	}
	r, err := route.ForProject(ctx, j.dir, mod, dep, j.forDiff)
	if mod.Module == tekton.Module && dep.Module == knative.Module {
		r = tekton.WithResolvers(r, j.dir, j.forDiff)
	}
	return r, err
}

func (j *job) propose(ctx context.Context, dep route.Dependency, propose proposer) (route.Proposal, error) {
	r, err := j.route(ctx, dep)
	if err != nil {
		return route.Proposal{}, err
	}
	return propose(ctx, r)
}

// proposeAll returns a proposal for each dependency that is left in the job. Each starts from the project as it is now.
func (j *job) proposeAll(ctx context.Context, propose proposer) (proposals []route.Proposal, _ error) {
	for len(proposals) < len(j.deps) {
		next := len(proposals)
		switch p, err := j.propose(ctx, j.deps[next], propose); {
		case errors.Is(err, graft.ErrUnsupported) && j.optional && len(j.deps) > 1:
			j.notes = append(j.notes, fmt.Sprintf("%s is left as it is: %v.", j.deps[next].Module, err))
			j.deps = slices.Delete(j.deps, next, next+1)
		case err != nil:
			return nil, err
		default:
			proposals = append(proposals, p)
		}
	}
	return proposals, nil
}

// carryOut makes the changes for every dependency, or none.
func (j *job) carryOut(ctx context.Context, propose proposer, ifEmpty string) (Report, error) {
	proposals, err := j.proposeAll(ctx, propose)
	if err != nil {
		return Report{}, err
	}
	var from func(i int) error
	from = func(i int) (err error) {
		if i == len(proposals) {
			return nil
		} else if i > 0 {
			// The dependencies share go.mod and vendor/modules.txt, which have just changed.
			if proposals[i], err = j.propose(ctx, j.deps[i], propose); err != nil {
				return err
			}
		}
		return proposals[i].Then(func() error { return from(i + 1) }).CarryOut(ctx)
	}
	err = from(0)
	report := j.report(proposals)
	report.Summary = cmp.Or(report.Summary, ifEmpty)
	return report, err
}

// report has no summary if there is nothing to do.
func (j *job) report(proposals []route.Proposal) (r Report) {
	for _, p := range proposals {
		if r.Notes = append(r.Notes, p.Notes...); !p.Empty() {
			r.Summary = strings.TrimSpace(r.Summary + "\n" + p.Summary)
		}
	}
	if r.Summary != "" {
		r.Notes = slices.Concat(j.notes, r.Notes)
	}
	return r
}
