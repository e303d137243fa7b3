package patch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/everyshard/everyshard/internal/patch/argocd"
	"github.com/everyshard/everyshard/internal/patch/gomod"
	"github.com/everyshard/everyshard/internal/patch/knative"
	"github.com/everyshard/everyshard/internal/patch/route"
	"github.com/everyshard/everyshard/internal/patch/tekton"
)

// dependencies can be patched in the projects that require them. A project that requires several gets the first.
var dependencies = []route.Dependency{knative.Dependency}

// A Report tells the user what happened.
type Report struct {
	Summary string
	// Notes are things that the user still has to do, or should know.
	Notes []string
	// Diff is the result of [Diff], which has no summary.
	Diff string
}

const upToDate = "The patch is up to date and in effect."

// Apply patches the module in dir, or brings its patch up to date.
func Apply(ctx context.Context, dir string) (Report, error) {
	p, err := proposePatch(ctx, dir, false)
	if err != nil {
		return Report{}, err
	}
	return carryOut(ctx, p, upToDate)
}

// Undo takes out what [Apply], or the output of [Diff], put in.
func Undo(ctx context.Context, dir string) (Report, error) {
	r, err := chooseRoute(ctx, dir, false)
	if err != nil {
		return Report{}, err
	}
	p, err := r.Undo()
	if err != nil {
		return Report{}, err
	}
	return carryOut(ctx, p, "There is no patch to undo.")
}

// Check returns an error if the patch is missing, stale, edited or not in effect.
func Check(ctx context.Context, dir string) (Report, error) {
	r, err := chooseRoute(ctx, dir, false)
	if err != nil {
		return Report{}, err
	}
	return Report{Summary: upToDate}, r.Check(ctx)
}

// Diff returns, for `git apply`, what patches a vendor directory or an upstream
// checkout as it stands. It is empty if that is up to date.
func Diff(ctx context.Context, dir string) (Report, error) {
	p, err := proposePatch(ctx, dir, true)
	if err != nil {
		return Report{}, err
	}
	if p.Empty() {
		return Report{Notes: append(p.Notes, "The diff is empty, because the patch is applied already. For the whole diff, run everyshard patch --undo first.")}, nil
	}
	diff, err := p.Diff()
	return Report{Diff: diff, Notes: p.Notes}, err
}

func proposePatch(ctx context.Context, dir string, forDiff bool) (route.Proposal, error) {
	r, err := chooseRoute(ctx, dir, forDiff)
	if err != nil {
		return route.Proposal{}, err
	}
	p, err := r.Patch(ctx)
	if err == nil && !p.Empty() {
		p.Notes = append(p.Notes, r.Advice()...)
	}
	return p, err
}

func carryOut(ctx context.Context, p route.Proposal, ifEmpty string) (Report, error) {
	if p.Empty() {
		p.Summary = ifEmpty
	}
	return Report{Summary: p.Summary, Notes: p.Notes}, p.CarryOut(ctx)
}

func chooseRoute(ctx context.Context, dir string, forDiff bool) (route.Route, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is not a directory; name the one that holds your go.mod", dir)
	}
	mod, err := gomod.ReadMod(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return route.ForProject(ctx, dir, nil, dependencies, forDiff)
	}
	if err != nil {
		return nil, err
	}
	if target, ok := argocd.Recognize(mod.Module); ok {
		return route.InPlace(dir, target)
	}
	for _, dep := range dependencies {
		if mod.Module == dep.Module {
			return route.InPlace(dir, dep.Target(route.Tree{Go: mod.Go}), dep.NextStep)
		}
	}
	r, err := route.ForProject(ctx, dir, mod, dependencies, forDiff)
	if mod.Module == tekton.Module {
		r = tekton.WithResolvers(r, dir, forDiff)
	}
	return r, err
}
