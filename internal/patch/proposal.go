package patch

import (
	"cmp"
	"context"
	"path"
	"slices"

	"github.com/everyshard/everyshard/internal/patch/change"
	"github.com/everyshard/everyshard/internal/patch/graft"
)

// A proposal is what an operation would do, and what to report once it has.
type proposal struct {
	root    string
	changes change.Set
	// finish, if set, runs once the changes are on disk. Its failure takes them back.
	finish func() error
	Report
}

func (p proposal) empty() bool { return len(p.changes) == 0 && p.finish == nil }

func (p proposal) carryOut(ctx context.Context, ifEmpty string) (Report, error) {
	if p.empty() {
		return Report{Summary: ifEmpty, Notes: p.Notes}, nil
	}
	return p.Report, p.steps().Apply(ctx, p.root, p.finish)
}

// steps orders the changes so that a stamp on disk lists every file of ours at
// any moment. If the process is killed, the next run then knows what to do.
func (p proposal) steps() change.Set {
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
	return slices.SortedStableFunc(slices.Values(p.changes), func(a, b change.File) int { return cmp.Compare(rank(a), rank(b)) })
}
