// Package graft adds our code to another project's tree, in a way that can be
// taken back: it renames declarations, adds files that wrap them, and records
// both in a stamp. Nothing here writes to a disk.
package graft

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/everyshard/everyshard/internal/patch/change"
)

// A Draft is a tree with edits pending. Paths are slash-separated and relative to its root.
type Draft struct {
	base    fs.FS
	pending map[string]change.Content
	record  Record
}

// NewDraft returns a draft of base with no edits.
func NewDraft(base fs.FS) *Draft {
	return &Draft{base: base, pending: map[string]change.Content{}, record: Record{Added: map[string]string{}}}
}

// Read returns what the draft holds at a path. A missing file is not an error.
func (d *Draft) Read(path string) (change.Content, error) {
	if content, ok := d.pending[path]; ok {
		return content, nil
	}
	return change.Read(d.base, path)
}

// Add creates a file, which must not exist.
func (d *Draft) Add(path string, data []byte) error {
	existing, err := d.Read(path)
	if err != nil {
		return err
	}
	if existing.Exists {
		return fmt.Errorf("%s exists and everyshard did not write it; move it away", path)
	}
	d.pending[path] = change.Text(change.LF(data))
	d.record.Added[path] = Digest(data)
	return nil
}

// AddedDirs lists, sorted, the directories that [Draft.Add] has put a file into.
func (d *Draft) AddedDirs() []string {
	var dirs []string
	for name := range d.record.Added {
		dirs = append(dirs, path.Dir(name))
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

// HasAdded reports whether dir is among the [Draft.AddedDirs].
func (d *Draft) HasAdded(dir string) bool { return slices.Contains(d.AddedDirs(), dir) }

// Changes returns what turns the base into the draft.
func (d *Draft) Changes() (change.Set, error) { return change.To(d.base, d.pending) }

// ErrUnsupported means that the code to patch is not as everyshard expects.
var ErrUnsupported = errors.New("this version is not supported; use one that the manual lists under \"Supported versions\", or a newer everyshard")
