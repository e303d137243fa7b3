package graft

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/everyshard/everyshard"
	"github.com/everyshard/everyshard/internal/patch/change"
)

// A Target is a project that everyshard can patch.
type Target struct {
	// Name is its module path.
	Name string
	// Edit makes the patch, on a draft that shows the tree unpatched.
	Edit func(*Draft) error
}

// Apply makes the patch on a draft, and returns the stamp that describes it.
func (t Target) Apply(d *Draft) (*Stamp, error) {
	if err := t.Edit(d); err != nil {
		return nil, fmt.Errorf("%s: %w", t.Name, err)
	}
	return &Stamp{Format: stampFormat, Everyshard: everyshard.Version, Target: t.Name, Record: d.record}, nil
}

// Patch returns the changes that put today's patch, with its stamp, in place of
// any earlier one. There are none if the tree is up to date.
func (t Target) Patch(tree fs.FS) (change.Set, error) {
	d, err := t.Stamped(tree)
	if err != nil {
		return nil, err
	}
	return d.Changes()
}

// Stamped returns the draft whose changes [Target.Patch] returns. A tree that needs no patch gets no stamp.
func (t Target) Stamped(tree fs.FS) (*Draft, error) {
	d, err := Unpatched(tree)
	if err != nil {
		return nil, err
	}
	stamp, err := t.Apply(d)
	if err != nil || len(stamp.Added) == 0 {
		return d, err
	}
	d.pending[StampFile], err = stamp.Content()
	return d, err
}

// Unpatch returns the changes that take the patch, if any, out of a tree.
func Unpatch(tree fs.FS) (change.Set, error) {
	d, err := Unpatched(tree)
	if err != nil {
		return nil, err
	}
	return d.Changes()
}

// Unpatched returns a draft of tree with the patch that its stamp records, if
// any, taken back. It refuses to discard edits to files that everyshard wrote.
func Unpatched(tree fs.FS) (*Draft, error) {
	d := NewDraft(tree)
	stamp, err := ReadStamp(tree)
	if err != nil || stamp == nil {
		return d, err
	}
	if err := stamp.Unedited(tree); err != nil {
		return nil, err
	}
	d.pending[StampFile] = change.Content{}
	return d, d.Revert(stamp.Record)
}

// Revert takes recorded edits back, and keeps other people's edits to upstream's files.
// One that is no longer there, as after a checkout or a merge, is passed over.
func (d *Draft) Revert(record Record) error {
	for path := range record.Added {
		d.pending[path] = change.Content{}
	}
	for _, f := range record.Renamed {
		if err := d.rename(f.stock(), f.Name); err != nil && !errors.Is(err, ErrUnsupported) {
			return err
		}
	}
	return nil
}

// List names the first few of some paths, for a message.
func List(paths []string) string {
	const most = 5
	var names []string
	for _, path := range paths[:min(most, len(paths))] {
		names = append(names, strconv.Quote(path))
	}
	if len(paths) > most {
		names = append(names, fmt.Sprintf("and %d more", len(paths)-most))
	}
	return strings.Join(names, ", ")
}
