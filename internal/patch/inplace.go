package patch

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/everyshard/everyshard"
	"github.com/everyshard/everyshard/internal/patch/argocd"
	"github.com/everyshard/everyshard/internal/patch/change"
	"github.com/everyshard/everyshard/internal/patch/gomod"
	"github.com/everyshard/everyshard/internal/patch/graft"
	"github.com/everyshard/everyshard/internal/patch/knative"
)

// inPlaceTarget returns the patch for a module that is itself an upstream project.
func inPlaceTarget(mod *gomod.Manifest) (graft.Target, bool) {
	if mod == nil {
		return graft.Target{}, false
	}
	if target, ok := argocd.Recognize(mod.Module); ok {
		return target, true
	}
	return knative.Tree{Go: mod.Go}.Target(), mod.Module == knative.Module
}

// inPlaceRoute patches a checkout of an upstream project where it stands.
type inPlaceRoute struct {
	dir    string
	target graft.Target
	stamp  *graft.Stamp
}

func newInPlaceRoute(dir string, target graft.Target) (route, error) {
	stamp, err := graft.ReadStamp(os.DirFS(dir))
	if stamp != nil && stamp.Copy != nil {
		return nil, fmt.Errorf("%s is a copy that everyshard made; run everyshard patch in the module that holds it", dir)
	}
	return inPlaceRoute{dir, target, stamp}, err
}

func (r inPlaceRoute) patch(context.Context) (proposal, error) {
	changes, err := r.target.Patch(os.DirFS(r.dir))
	summary := fmt.Sprintf("Patched %s in place (%d files).", r.target.Name, len(changes))
	return proposal{root: r.dir, changes: changes, Report: Report{Summary: summary}}, err
}

func (r inPlaceRoute) undo() (proposal, error) {
	changes, err := graft.Unpatch(os.DirFS(r.dir))
	return proposal{root: r.dir, changes: changes, Report: Report{Summary: "Took the patch out of " + r.target.Name + "."}}, err
}

func (r inPlaceRoute) check(ctx context.Context) error { return checkInPlace(ctx, r, r.stamp) }

func (r inPlaceRoute) advice() []string {
	if r.target.Name == knative.Module {
		return []string{nextStep}
	}
	return nil
}

func checkInPlace(ctx context.Context, r route, stamp *graft.Stamp) error {
	if err := checkStamp(stamp); err != nil {
		return err
	}
	p, err := r.patch(ctx)
	if err != nil {
		return err
	}
	return staleIf(p.changes)
}

func checkStamp(stamp *graft.Stamp) error {
	switch {
	case stamp == nil:
		return errors.New("not patched; run everyshard patch")
	case stamp.Everyshard != everyshard.Version:
		return fmt.Errorf("stale: patched by everyshard %q, and this is %q; run everyshard patch", stamp.Everyshard, everyshard.Version)
	}
	return nil
}

func staleIf(changes change.Set) error {
	if len(changes) > 0 {
		return fmt.Errorf("stale: missing, or not as everyshard would write it now: %s; run everyshard patch", graft.List(changes.Paths()))
	}
	return nil
}
