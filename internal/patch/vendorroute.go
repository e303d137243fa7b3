package patch

import (
	"context"
	"fmt"

	"github.com/everyshard/everyshard/internal/patch/graft"
	"github.com/everyshard/everyshard/internal/patch/knative"
)

// vendorRoute patches the vendored knative.dev/pkg alone, with no copy and no
// replace. A project enters it by applying the output of [Diff].
type vendorRoute struct {
	*vendor
	*project
}

func (r vendorRoute) patch(context.Context) (proposal, error) {
	if r.build.Pin(knative.Module) == "" {
		return proposal{}, notRequired(r.build)
	}
	target, err := r.target()
	if err != nil {
		return proposal{}, err
	}
	d, err := target.Stamped(r.tree)
	if err != nil {
		return proposal{}, err
	}
	if !d.HasAdded("leaderelection") {
		return proposal{}, fmt.Errorf("%s/leaderelection is not there, so this module has no sharding to patch; run everyshard patch in your controller's module", vendoredPath)
	}
	return r.propose(d, "Patched "+vendoredPath+".", "`go mod vendor` discards the patch. Keep the output of --diff in a file, up to date, and apply it again each time.")
}

func (r vendorRoute) undo() (proposal, error) {
	d, err := graft.Unpatched(r.tree)
	if err != nil {
		return proposal{}, err
	}
	return r.propose(d, "Took the patch out of "+vendoredPath+".", "Delete the patch file too, if you keep one.")
}

func (r vendorRoute) propose(d *graft.Draft, summary, note string) (proposal, error) {
	changes, err := r.changes(d, r.build)
	if len(changes) == 0 {
		return proposal{root: r.build.Dir()}, err
	}
	return proposal{root: r.build.Dir(), changes: changes, Report: Report{Summary: summary, Notes: []string{note}}}, err
}

func (r vendorRoute) check(ctx context.Context) error { return checkInPlace(ctx, r, r.stamp) }
