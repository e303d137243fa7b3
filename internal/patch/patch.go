package patch

import (
	"context"

	"github.com/everyshard/everyshard/internal/patch/ctrlruntime"
	"github.com/everyshard/everyshard/internal/patch/knative"
	"github.com/everyshard/everyshard/internal/patch/route"
)

// dependencies can be patched in the projects that require them.
var dependencies = []route.Dependency{knative.Dependency, ctrlruntime.Dependency}

// A Report tells the user what happened.
type Report struct {
	Summary string
	// Notes are things that the user still has to do, or should know.
	Notes []string
	// Diff is the result of [Diff], which has no summary.
	Diff string
}

// An Operation works on the module in dir. If modules are named, it works on those dependencies and on no others.
type Operation func(ctx context.Context, dir string, modules ...string) (Report, error)

const upToDate = "The patch is up to date and in effect."

// Apply patches the module in dir, or brings its patch up to date.
func Apply(ctx context.Context, dir string, modules ...string) (Report, error) {
	j, err := newJob(ctx, dir, modules, true)
	if err != nil {
		return Report{}, err
	}
	return j.carryOut(ctx, proposePatch, upToDate)
}

// Undo takes out what [Apply], or the output of [Diff], put in.
func Undo(ctx context.Context, dir string, modules ...string) (Report, error) {
	j, err := newJob(ctx, dir, modules, false)
	if err != nil {
		return Report{}, err
	}
	return j.carryOut(ctx, func(_ context.Context, r route.Route) (route.Proposal, error) { return r.Undo() }, "There is no patch to undo.")
}

// Check returns an error if the patch is missing, stale, edited or not in effect.
func Check(ctx context.Context, dir string, modules ...string) (Report, error) {
	j, err := newJob(ctx, dir, modules, false)
	if err == nil {
		_, err = j.proposeAll(ctx, func(ctx context.Context, r route.Route) (route.Proposal, error) {
			return route.Proposal{}, r.Check(ctx)
		})
	}
	return Report{Summary: upToDate}, err
}

// Diff returns, for `git apply`, what patches a vendor directory or an upstream
// checkout as it stands. It is empty if that is up to date.
func Diff(ctx context.Context, dir string, modules ...string) (Report, error) {
	j, err := newJob(ctx, dir, modules, true)
	if err != nil {
		return Report{}, err
	}
	j.forDiff = true
	proposals, err := j.proposeAll(ctx, proposePatch)
	if err != nil {
		return Report{}, err
	}
	report := j.report(proposals)
	for _, p := range proposals {
		diff, err := p.Diff()
		if err != nil {
			return Report{}, err
		}
		report.Diff += diff
	}
	if report.Summary = ""; report.Diff == "" {
		report.Notes = append(report.Notes, "The diff is empty, because the patch is applied already. For the whole diff, run everyshard patch --undo first.")
	}
	return report, nil
}

func proposePatch(ctx context.Context, r route.Route) (route.Proposal, error) {
	p, err := r.Patch(ctx)
	if err == nil && !p.Empty() {
		p.Notes = append(p.Notes, r.Advice()...)
	}
	return p, err
}
