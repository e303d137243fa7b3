package route

import (
	"context"
	"fmt"

	"github.com/everyshard/everyshard/internal/patch/graft"
)

// vendorRoute patches the vendored dependency alone, with no copy and no
// replace. A project enters it by applying the output of [Proposal.Diff].
type vendorRoute struct {
	*project
	vendor *vendor
}

func (r vendorRoute) Patch(context.Context) (Proposal, error) {
	if r.vendor.build.Pin(r.dep.Module) == "" {
		return Proposal{}, r.notRequired(r.vendor.build)
	}
	target, err := r.vendor.target()
	if err != nil {
		return Proposal{}, err
	}
	d, err := target.Stamped(r.vendor.tree)
	if err != nil {
		return Proposal{}, err
	}
	if !d.HasAdded(r.dep.Election) {
		return Proposal{}, fmt.Errorf("%s/%s is not there, so this module has no sharding to patch; run everyshard patch in your controller's module", r.dep.vendoredPath(), r.dep.Election)
	}
	return r.propose(d, "Patched "+r.dep.vendoredPath()+".", "`go mod vendor` discards the patch. Keep the output of --diff in a file, up to date, and apply it again each time.")
}

func (r vendorRoute) Undo() (Proposal, error) {
	d, err := graft.Unpatched(r.vendor.tree)
	if err != nil {
		return Proposal{}, err
	}
	return r.propose(d, "Took the patch out of "+r.dep.vendoredPath()+".", "Delete the patch file too, if you keep one.")
}

func (r vendorRoute) propose(d *graft.Draft, summary, note string) (Proposal, error) {
	changes, err := r.vendor.changes(d, r.vendor.build)
	if len(changes) == 0 {
		return Proposal{Root: r.vendor.build.Dir()}, err
	}
	return Proposal{Root: r.vendor.build.Dir(), Changes: changes, Summary: summary, Notes: []string{note}}, err
}

func (r vendorRoute) Check(ctx context.Context) error { return checkInPlace(ctx, r, r.vendor.stamp) }
