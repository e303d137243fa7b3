package patch

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/everyshard/everyshard/internal/patch/change"
	"github.com/everyshard/everyshard/internal/patch/gomod"
	"github.com/everyshard/everyshard/internal/patch/graft"
	"github.com/everyshard/everyshard/internal/patch/tekton"
)

// tektonRoute patches a checkout of Tekton Pipelines: its knative.dev/pkg by
// another route, and its resolvers where they stand, under a stamp of their own.
type tektonRoute struct {
	route
	dir string
	// forDiff leaves the resolvers out. Tekton applies a patch file again each time that
	// it has made vendor/ afresh, and a change outside vendor/ would apply only once.
	forDiff bool
}

func (r tektonRoute) patch(ctx context.Context) (proposal, error) {
	p, err := r.route.patch(ctx)
	if err != nil {
		return p, err
	}
	changes, err := tekton.Target.Patch(os.DirFS(r.dir))
	if r.forDiff && len(changes) > 0 {
		p.Notes = append(p.Notes, "The diff covers only vendor/, so that it can be applied again. After `git apply`, run `everyshard patch` to patch Tekton's resolvers too, or they will fail requests.")
		return p, err
	}
	return r.with(p, changes, "Patched Tekton's resolvers in place."), err
}

func (r tektonRoute) undo() (proposal, error) {
	p, err := r.route.undo()
	if err != nil {
		return p, err
	}
	changes, err := graft.Unpatch(os.DirFS(r.dir))
	return r.with(p, changes, "Took the patch out of Tekton's resolvers."), err
}

func (r tektonRoute) check(ctx context.Context) error {
	if err := r.route.check(ctx); err != nil {
		return err
	}
	changes, err := tekton.Target.Patch(os.DirFS(r.dir))
	if err != nil {
		return err
	}
	return staleIf(changes)
}

// with adds changes to the checkout, if there are any, to the other route's proposal.
func (r tektonRoute) with(p proposal, changes change.Set, summary string) proposal {
	if len(changes) == 0 {
		return p
	}
	if p.empty() {
		p.Summary = ""
	}
	p.Summary = strings.TrimSpace(p.Summary + "\n" + summary)
	p.changes = append(p.changes, changes.Under(filepath.ToSlash(filepath.Clean(gomod.DirPath(p.root, r.dir))))...)
	return p
}
