package graft

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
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

// Draft returns a draft of tree with today's patch in place of any earlier
// one, and the stamp that describes it.
func (t Target) Draft(tree fs.FS) (*Draft, *Stamp, error) {
	d, err := Unpatched(tree)
	if err != nil {
		return nil, nil, err
	}
	if err := t.Edit(d); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", t.Name, err)
	}
	return d, &Stamp{Format: stampFormat, Everyshard: everyshard.Version, Target: t.Name, Record: d.record}, nil
}

// Patch returns the changes that patch tree in place, stamp included. There
// are none if it is up to date.
func (t Target) Patch(tree fs.FS) (change.Set, error) {
	d, stamp, err := t.Draft(tree)
	if err != nil {
		return nil, err
	}
	if d.pending[StampFile], err = stamp.Content(); err != nil {
		return nil, err
	}
	return d.Changes()
}

// Unpatched returns a draft of tree with the patch that its stamp records, if
// any, taken back. Other people's edits to upstream's files stay.
func Unpatched(tree fs.FS) (*Draft, error) {
	d := NewDraft(tree)
	stamp, err := ReadStamp(tree)
	if err != nil || stamp == nil {
		return d, err
	}
	edited, err := stamp.Edited(tree)
	if err != nil {
		return nil, err
	}
	if len(edited) > 0 {
		return nil, fmt.Errorf("edited since everyshard wrote them: %s; restore or delete them", List(edited))
	}

	d.pending[StampFile] = change.Content{}
	for path := range stamp.Added {
		d.pending[path] = change.Content{}
	}
	// An edit that is no longer there was taken back by a checkout or a merge.
	for _, s := range slices.Backward(stamp.Substituted) {
		if err := d.swap(s.File, s.To, s.From); err != nil && !errors.Is(err, ErrUnsupported) {
			return nil, err
		}
	}
	for _, f := range stamp.Renamed {
		if err := d.rename(f.stock(), f.Name); err != nil && !errors.Is(err, ErrUnsupported) {
			return nil, err
		}
	}
	return d, nil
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
