// Package change describes edits to a tree of files, and carries them out all
// or nothing, or prints them as a diff.
package change

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"slices"
)

// Content is the state of one path. The zero value is a path with no file.
type Content struct {
	Exists     bool
	Executable bool
	Data       []byte
}

// Text returns the content of an ordinary file that holds data.
func Text(data []byte) Content { return Content{Exists: true, Data: data} }

// Read returns the content at a path. A missing file is not an error.
func Read(tree fs.FS, path string) (Content, error) {
	info, err := fs.Stat(tree, path)
	if errors.Is(err, fs.ErrNotExist) {
		return Content{}, nil
	}
	if err != nil {
		return Content{}, err
	}
	data, err := fs.ReadFile(tree, path)
	if err != nil {
		return Content{}, err
	}
	return Content{Exists: true, Executable: info.Mode()&0o100 != 0, Data: data}, nil
}

// Same reports whether c and other differ at most in what a checkout may
// alter: line endings and the executable bit.
func (c Content) Same(other Content) bool {
	return c.Exists == other.Exists && bytes.Equal(LF(c.Data), LF(other.Data))
}

// LF returns data with every CRLF turned into LF.
func LF(data []byte) []byte { return bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")) }

// EndingsLike returns text with the line ending of model's first line.
func EndingsLike(model, text []byte) []byte {
	text = LF(text)
	if first, _, found := bytes.Cut(model, []byte("\n")); found && bytes.HasSuffix(first, []byte("\r")) {
		return bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))
	}
	return text
}

// File is the change of one file. Path is slash-separated, and relative to the root of its Set.
type File struct {
	Path          string
	Before, After Content
}

// Set is a list of changes to distinct files, carried out in order.
type Set []File

// To returns the changes, sorted by path, that give tree the wanted contents.
// A file that is already the [Content.Same] is left alone.
func To(tree fs.FS, want map[string]Content) (Set, error) {
	var set Set
	for _, path := range slices.Sorted(maps.Keys(want)) {
		before, err := Read(tree, path)
		if err != nil {
			return nil, err
		}
		if !before.Same(want[path]) {
			set = append(set, File{Path: path, Before: before, After: want[path]})
		}
	}
	return set, nil
}

// Under returns the same changes as seen from a directory from which dir leads to their root.
func (s Set) Under(dir string) Set {
	moved := slices.Clone(s)
	if dir != "." {
		for i := range moved {
			moved[i].Path = dir + "/" + moved[i].Path
		}
	}
	return moved
}

// Paths lists the files that change.
func (s Set) Paths() []string {
	paths := make([]string, len(s))
	for i, file := range s {
		paths[i] = file.Path
	}
	return paths
}
