package tekton

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/everyshard/everyshard/internal/patch/change"
	"github.com/everyshard/everyshard/internal/patch/gomod"
	"github.com/everyshard/everyshard/internal/patch/graft"
	"github.com/everyshard/everyshard/internal/patch/route"
)

// WithResolvers returns the route for the checkout of Tekton Pipelines in dir. It patches
// knative.dev/pkg by the given route, and the resolvers where they stand, under a stamp of their own.
func WithResolvers(dependency route.Route, dir string, forDiff bool) route.Route {
	return checkoutRoute{dependency, dir, forDiff}
}

type checkoutRoute struct {
	route.Route
	dir string
	// forDiff leaves the resolvers out. Tekton applies a patch file again each time that
	// it has made vendor/ afresh, and a change outside vendor/ would apply only once.
	forDiff bool
}

func (r checkoutRoute) Patch(ctx context.Context) (route.Proposal, error) {
	p, err := r.Route.Patch(ctx)
	if err != nil {
		return p, err
	}
	changes, err := Target.Patch(os.DirFS(r.dir))
	if r.forDiff && len(changes) > 0 {
		p.Notes = append(p.Notes, "The diff covers only vendor/, so that it can be applied again. After `git apply`, run `everyshard patch` to patch Tekton's resolvers too, or they will fail requests.")
		return p, err
	}
	return r.with(p, changes, "Patched Tekton's resolvers in place."), err
}

func (r checkoutRoute) Undo() (route.Proposal, error) {
	p, err := r.Route.Undo()
	if err != nil {
		return p, err
	}
	changes, err := graft.Unpatch(os.DirFS(r.dir))
	return r.with(p, changes, "Took the patch out of Tekton's resolvers."), err
}

func (r checkoutRoute) Check(ctx context.Context) error {
	if err := r.Route.Check(ctx); err != nil {
		return err
	}
	changes, err := Target.Patch(os.DirFS(r.dir))
	return cmp.Or(err, route.StaleIf(changes))
}

// with adds changes to the checkout, if there are any, to the other route's proposal.
func (r checkoutRoute) with(p route.Proposal, changes change.Set, summary string) route.Proposal {
	if len(changes) == 0 {
		return p
	}
	if p.Empty() {
		p.Summary = ""
	}
	p.Summary = strings.TrimSpace(p.Summary + "\n" + summary)
	p.Changes = append(p.Changes, changes.Under(gomod.Relative(p.Root, r.dir))...)
	return p
}
