// Package patch puts everyshard into the Go module in a directory, checks that
// it is there, takes it out again, or prints it as a diff.
//
// Each operation first works out every change in memory, so a refusal writes
// nothing, and then applies them all or none.
package patch

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/everyshard/everyshard/internal/patch/tekton"
)

// A Report tells the user what happened.
type Report struct {
	Summary string
	// Notes are things that the user still has to do, or should know.
	Notes []string
	// Diff is the result of [Diff], which has no summary.
	Diff string
}

// A route is one way for the patch to reach a build.
type route interface {
	patch(context.Context) (proposal, error)
	undo() (proposal, error)
	// check says why the patch is not up to date and in effect. It needs no network.
	check(context.Context) error
	// advice says what is left for the user to do once the patch is in.
	advice() []string
}

const upToDate = "The patch is up to date and in effect."

// Apply patches the module in dir, or brings its patch up to date.
func Apply(ctx context.Context, dir string) (Report, error) {
	r, err := chooseRoute(ctx, dir, false)
	if err != nil {
		return Report{}, err
	}
	p, err := r.patch(ctx)
	if err != nil {
		return Report{}, err
	}
	if !p.empty() {
		p.Notes = append(p.Notes, r.advice()...)
	}
	return p.carryOut(ctx, upToDate)
}

// Undo takes out what [Apply], or the output of [Diff], put in.
func Undo(ctx context.Context, dir string) (Report, error) {
	r, err := chooseRoute(ctx, dir, false)
	if err != nil {
		return Report{}, err
	}
	p, err := r.undo()
	if err != nil {
		return Report{}, err
	}
	return p.carryOut(ctx, "There is no patch to undo.")
}

// Check returns an error if the patch is missing, stale, edited or not in effect.
func Check(ctx context.Context, dir string) (Report, error) {
	r, err := chooseRoute(ctx, dir, false)
	if err != nil {
		return Report{}, err
	}
	return Report{Summary: upToDate}, r.check(ctx)
}

// Diff returns, for `git apply`, what patches a vendor directory or an upstream
// checkout as it stands. It is empty if that is up to date.
func Diff(ctx context.Context, dir string) (Report, error) {
	r, err := chooseRoute(ctx, dir, true)
	if err != nil {
		return Report{}, err
	}
	p, err := r.patch(ctx)
	if err != nil {
		return Report{}, err
	}
	if p.empty() {
		return Report{Notes: append(p.Notes, "The diff is empty, because the patch is applied already. For the whole diff, run everyshard patch --undo first.")}, nil
	}
	prefix, err := pathInRepository(p.root)
	return Report{Diff: p.changes.Under(prefix).Diff(), Notes: append(p.Notes, r.advice()...)}, err
}

func chooseRoute(ctx context.Context, dir string, forDiff bool) (route, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	mod, err := readModule(dir)
	if err != nil {
		return nil, err
	}
	if target, ok := inPlaceTarget(mod); ok {
		return newInPlaceRoute(dir, target)
	}
	p, err := openProject(ctx, dir, mod)
	if err != nil {
		return nil, err
	}
	r, err := p.route(forDiff)
	if err == nil && mod != nil && mod.Module == tekton.Module {
		r = tektonRoute{r, dir, forDiff}
	}
	return r, err
}

// route chooses how to patch the project's knative.dev/pkg.
func (p *project) route(forDiff bool) (route, error) {
	vendor, err := openVendor(p.builds[0])
	switch {
	case err != nil:
		return nil, err
	case forDiff && p.usesCopy(p.builds[0]):
		return nil, fmt.Errorf("%s is patched through a replace already; run everyshard patch --undo before you change to a diff", p.dir)
	case forDiff && vendor == nil:
		return nil, fmt.Errorf("%s has no vendor directory for a diff to apply to; run `go mod vendor` first, or leave out --diff", p.dir)
	case forDiff, vendor != nil && vendor.stamp != nil && !p.usesCopy(p.builds[0]):
		return vendorRoute{vendor, p}, nil
	default:
		return replaceRoute{p}, nil
	}
}
