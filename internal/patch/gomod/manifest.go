// Package gomod reads and edits what tells the go command where a module comes
// from: go.mod, go.work, go.sum and vendor/modules.txt. Its edits touch only
// the lines concerned, so that taking one back restores the file byte for byte.
package gomod

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"github.com/everyshard/everyshard/internal/patch/change"
)

// A Manifest is a go.mod or go.work file. Its edits return a new one.
type Manifest struct {
	// Path is absolute.
	Path string
	Data []byte
	// Module is empty in go.work.
	Module string
	Go     string
	// Requires maps a module to its version, in go.mod.
	Requires map[string]string
	// Uses lists the absolute directories of the modules in go.work.
	Uses []string

	workspace bool
	replaces  []*modfile.Replace
}

// ReadMod reads the go.mod of the module in dir.
func ReadMod(dir string) (*Manifest, error) {
	return (&Manifest{Path: filepath.Join(dir, "go.mod")}).read()
}

// ParseMod parses the content of the go.mod at path.
func ParseMod(path string, data []byte) (*Manifest, error) { return (&Manifest{Path: path}).with(data) }

func (m *Manifest) read() (*Manifest, error) {
	data, err := os.ReadFile(m.Path)
	if err != nil {
		return nil, err
	}
	return m.with(data)
}

func (m *Manifest) with(data []byte) (*Manifest, error) {
	// The go command assumes this version of a file that names none.
	next := &Manifest{Path: m.Path, Data: data, Go: "1.16", Requires: map[string]string{}, workspace: m.workspace}
	if m.workspace {
		return next, next.parseWork()
	}
	return next, next.parseMod()
}

func (m *Manifest) parseWork() error {
	file, err := modfile.ParseWork(m.Path, m.Data, nil)
	if err != nil {
		return err
	}
	if file.Go != nil {
		m.Go = file.Go.Version
	}
	for _, use := range file.Use {
		m.Uses = append(m.Uses, m.abs(use.Path))
	}
	m.replaces = file.Replace
	return nil
}

func (m *Manifest) parseMod() error {
	file, err := modfile.Parse(m.Path, m.Data, nil)
	if err != nil {
		return err
	}
	if file.Module != nil {
		m.Module = file.Module.Mod.Path
	}
	if file.Go != nil {
		m.Go = file.Go.Version
	}
	for _, require := range file.Require {
		m.Requires[require.Mod.Path] = later(m.Requires[require.Mod.Path], require.Mod.Version)
	}
	m.replaces = file.Replace
	return nil
}

// Dir returns the directory of the file.
func (m *Manifest) Dir() string { return filepath.Dir(m.Path) }

func (m *Manifest) abs(dir string) string {
	if filepath.IsAbs(dir) {
		return filepath.Clean(dir)
	}
	return filepath.Join(m.Dir(), filepath.FromSlash(dir))
}

// Replaces reports whether any directive replaces any version of a module.
func (m *Manifest) Replaces(path string) bool {
	return slices.ContainsFunc(m.replaces, func(r *modfile.Replace) bool { return r.Old.Path == path })
}

// ReplacesWith reports whether any directive replaces any version of a module by dir.
func (m *Manifest) ReplacesWith(path, dir string) bool {
	return slices.ContainsFunc(m.replaces, func(r *modfile.Replace) bool { return m.leadsTo(r, path, dir) })
}

// directive returns the directive for exactly old, which may lack a version. The last one counts.
func (m *Manifest) directive(old module.Version) *modfile.Replace {
	for _, r := range slices.Backward(m.replaces) {
		if r.Old == old {
			return r
		}
	}
	return nil
}

func (m *Manifest) leadsTo(r *modfile.Replace, path, dir string) bool {
	return r.Old.Path == path && r.New.Version == "" && m.abs(r.New.Path) == dir
}

// displaced separates our replacement from the one that it took the place of,
// which stays on the line as a comment.
const displaced = " // everyshard: was "

var (
	beforeReplacement = regexp.MustCompile(`=>[ \t]*`)
	endOfText         = regexp.MustCompile(`(\r?\n)?\z`)
)

// Redirect returns the manifest with every version of a module replaced by dir,
// so that a new pin can never bring the unpatched module back unnoticed.
func (m *Manifest) Redirect(path, dir string) (*Manifest, error) {
	target := modfile.AutoQuote(DirPath(m.Dir(), dir))
	data := m.Data
	for _, r := range slices.Backward(m.replaces) {
		if r.Old.Path == path && !m.leadsTo(r, path, dir) {
			at := replacementAt(data, r)
			data = slices.Concat(data[:at], []byte(target+displaced), data[at:])
		}
	}
	if m.directive(module.Version{Path: path}) == nil {
		at := endOfText.FindIndex(data)[0]
		data = slices.Concat(data[:at], change.EndingsLike(data, []byte("\n\nreplace "+path+" => "+target)), data[at:])
	}
	return m.with(data)
}

// Restore returns the manifest with [Manifest.Redirect] taken back.
func (m *Manifest) Restore(path, dir string) (*Manifest, error) {
	data := m.Data
	for _, r := range slices.Backward(m.replaces) {
		if !m.leadsTo(r, path, dir) {
			continue
		}
		end := r.Syntax.End.Byte
		if comment := bytes.TrimLeft(data[end:], " \t"); bytes.HasPrefix(comment, []byte(displaced[1:])) {
			data = slices.Concat(data[:replacementAt(data, r)], comment[len(displaced[1:]):])
			continue
		}
		// Take the line out with the line breaks before it: the blank line that
		// Redirect put there goes too, unless it now sets off the lines that follow.
		start := bytes.LastIndexByte(data[:r.Syntax.Start.Byte], '\n') + 1
		end += bytes.IndexAny(append(slices.Clone(data[end:]), '\n'), "\r\n")
		head, tail := withoutLastBreak(data[:start]), data[end:]
		if rest := change.LF(tail); len(rest) <= 1 || rest[1] == '\n' {
			head = withoutLastBreak(head)
		}
		data = slices.Concat(head, tail)
	}
	return m.with(data)
}

func replacementAt(data []byte, r *modfile.Replace) int {
	return r.Syntax.Start.Byte + beforeReplacement.FindIndex(data[r.Syntax.Start.Byte:])[1]
}

func withoutLastBreak(text []byte) []byte { return text[:endOfText.FindIndex(text)[0]] }

// DirPath returns how a manifest in the directory from writes the directory to.
func DirPath(from, to string) string {
	relative, err := filepath.Rel(from, to)
	if err != nil {
		return to
	}
	if relative = filepath.ToSlash(relative); !modfile.IsDirectoryPath(relative) {
		return "./" + relative
	}
	return relative
}

// Relative returns the slash-separated path from one directory to a file or another directory.
func Relative(from, to string) string { return filepath.ToSlash(filepath.Clean(DirPath(from, to))) }

// IsOutside reports whether a path is no part of the module at the root of
// tree, or is one of the dot files there, which configure its repository.
func IsOutside(tree fs.FS, name string) bool {
	if name == "vendor" || name[0] == '.' || filepath.Base(name) == ".git" {
		return true
	}
	_, err := fs.Stat(tree, name+"/go.mod")
	return err == nil
}
