package route

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/everyshard/everyshard"
	"github.com/everyshard/everyshard/internal/patch/change"
	"github.com/everyshard/everyshard/internal/patch/graft"
)

// inPlaceRoute patches a checkout of an upstream project where it stands.
type inPlaceRoute struct {
	dir    string
	target graft.Target
	stamp  *graft.Stamp
	advice []string
}

// InPlace returns the route for the checkout of a target in dir.
func InPlace(dir string, target graft.Target, advice ...string) (Route, error) {
	stamp, err := graft.ReadStamp(os.DirFS(dir))
	if stamp != nil && stamp.Copy != nil {
		return nil, fmt.Errorf("%s is a copy that everyshard made; run everyshard patch in the module that holds it", dir)
	}
	return inPlaceRoute{dir, target, stamp, advice}, err
}

func (r inPlaceRoute) Patch(context.Context) (Proposal, error) {
	changes, err := r.target.Patch(os.DirFS(r.dir))
	summary := fmt.Sprintf("Patched %s in place (%d files).", r.target.Name, len(changes))
	return Proposal{Root: r.dir, Changes: changes, Summary: summary}, err
}

func (r inPlaceRoute) Undo() (Proposal, error) {
	changes, err := graft.Unpatch(os.DirFS(r.dir))
	return Proposal{Root: r.dir, Changes: changes, Summary: "Took the patch out of " + r.target.Name + "."}, err
}

func (r inPlaceRoute) Check(ctx context.Context) error { return checkInPlace(ctx, r, r.stamp) }

func (r inPlaceRoute) Advice() []string { return r.advice }

func checkInPlace(ctx context.Context, r Route, stamp *graft.Stamp) error {
	if err := checkStamp(stamp); err != nil {
		return err
	}
	p, err := r.Patch(ctx)
	return cmp.Or(err, StaleIf(p.Changes))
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

// StaleIf returns the error of a check that found changes still to make, if there are any.
func StaleIf(changes change.Set) error {
	if len(changes) > 0 {
		return fmt.Errorf("stale: missing, or not as everyshard would write it now: %s; run everyshard patch", graft.List(changes.Paths()))
	}
	return nil
}
