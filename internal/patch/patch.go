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
)

// A Report tells the user what happened.
type Report struct {
	Summary string
	// Notes are things that the user still has to do, or should know.
	Notes []string
}

// A route is one way for the patch to reach a build.
type route interface {
	patch(context.Context) (proposal, error)
	undo() (proposal, error)
	// check says why the patch is not up to date and in effect. It needs no network.
	check(context.Context) error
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
func Diff(ctx context.Context, dir string) (string, error) {
	r, err := chooseRoute(ctx, dir, true)
	if err != nil {
		return "", err
	}
	p, err := r.patch(ctx)
	if err != nil {
		return "", err
	}
	prefix, err := pathInRepository(p.root)
	return p.changes.Under(prefix).Diff(), err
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
	vendor, err := openVendor(p.builds[0])
	switch {
	case err != nil:
		return nil, err
	case forDiff && p.usesCopy(p.builds[0]):
		return nil, fmt.Errorf("%s is patched through a replace already; run everyshard patch --undo before you change to a diff", dir)
	case forDiff && vendor == nil:
		return nil, fmt.Errorf("%s has no vendor directory for a diff to apply to; run `go mod vendor` first, or leave out --diff", dir)
	case forDiff, vendor != nil && vendor.stamp != nil && !p.usesCopy(p.builds[0]):
		return vendorRoute{vendor}, nil
	default:
		return replaceRoute{p}, nil
	}
}
