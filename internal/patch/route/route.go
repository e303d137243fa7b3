package route

import (
	"cmp"
	"context"
	"path"
	"slices"

	"github.com/everyshard/everyshard/internal/patch/change"
	"github.com/everyshard/everyshard/internal/patch/graft"
)

// A Route is one way for a patch to reach a build. None of its methods writes.
type Route interface {
	Patch(context.Context) (Proposal, error)
	Undo() (Proposal, error)
	// Check says why the patch is not up to date and in effect. It needs no network.
	Check(context.Context) error
	// Advice says what is left for the user to do once the patch is in.
	Advice() []string
}

// A Proposal is what an operation would do, and what to report once it has.
type Proposal struct {
	Root    string
	Changes change.Set
	Summary string
	Notes   []string
	// finish, if set, runs once the changes are on disk. Its failure takes them back.
	finish func() error
}

// Empty reports whether there is nothing to do.
func (p Proposal) Empty() bool { return len(p.Changes) == 0 && p.finish == nil }

// Then returns a proposal that also calls next, once its own changes are on disk. If next fails, those are taken back.
func (p Proposal) Then(next func() error) Proposal {
	first := p.finish
	p.finish = func() error {
		if first != nil {
			if err := first(); err != nil {
				return err
			}
		}
		return next()
	}
	return p
}

// CarryOut makes all of the changes, or none.
func (p Proposal) CarryOut(ctx context.Context) error { return p.Steps().Apply(ctx, p.Root, p.finish) }

// Steps orders the changes so that a stamp on disk lists every file of ours at
// any moment. If the process is killed, the next run then knows what to do.
func (p Proposal) Steps() change.Set {
	rank := func(file change.File) int {
		switch stamp := path.Base(file.Path) == graft.StampFile; {
		case !stamp && !file.After.Exists:
			return 0
		case stamp && file.After.Exists:
			return 1
		case !stamp:
			return 2
		default:
			return 3
		}
	}
	return slices.SortedStableFunc(slices.Values(p.Changes), func(a, b change.File) int { return cmp.Compare(rank(a), rank(b)) })
}
