// Package graft adds our code to another project's tree, in a way that can be
// taken back: it renames declarations, adds files that wrap them, and records
// both in a stamp. Nothing here writes to a disk.
package graft

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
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

// HasAdded reports whether [Draft.Add] has put a file into dir.
func (d *Draft) HasAdded(dir string) bool { return slices.Contains(d.record.Dirs(), dir) }

// Substitute replaces the only occurrence of old in a file, keeping the file's
// line endings. It is for what a wrapper cannot reach. So that it can be taken
// back, the replacement too must then occur only once.
func (d *Draft) Substitute(path, old, replacement string) error {
	if err := d.swap(path, old, replacement); err != nil {
		return err
	}
	d.record.Substituted = append(d.record.Substituted, Substitution{File: path, From: old, To: replacement})
	return d.swap(path, replacement, replacement)
}

func (d *Draft) swap(path, old, replacement string) error {
	content, err := d.Read(path)
	if err != nil {
		return err
	}
	from := change.EndingsLike(content.Data, []byte(old))
	if n := bytes.Count(content.Data, from); n != 1 || !content.Exists {
		return fmt.Errorf("%s holds %q %d times, not once: %w", path, old, n, ErrUnsupported)
	}
	content.Data = bytes.Replace(content.Data, from, change.EndingsLike(content.Data, []byte(replacement)), 1)
	d.pending[path] = content
	return nil
}

// Changes returns what turns the base into the draft.
func (d *Draft) Changes() (change.Set, error) { return change.To(d.base, d.pending) }

// ErrUnsupported means that the code to patch is not as everyshard expects.
var ErrUnsupported = errors.New("this version is not supported; use one that docs/adopting.md lists, or a newer everyshard")
