package main

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/everyshard/everyshard/internal/patch/change"
)

// A tree is a checkout with commits made in memory. An edit that fails is
// reported by the next commit.
type tree struct {
	base               fs.FS
	committed, pending map[string]change.Content
	err                error
}

func newTree(base fs.FS) *tree {
	return &tree{base: base, committed: map[string]change.Content{}, pending: map[string]change.Content{}}
}

// check keeps the first error, and reports whether there has been none.
func (t *tree) check(err error) bool {
	if t.err == nil {
		t.err = err
	}
	return t.err == nil
}

func (t *tree) head(name string) change.Content {
	content, ok := t.committed[name]
	if !ok {
		var err error
		content, err = change.Read(t.base, name)
		t.check(err)
	}
	return content
}

func (t *tree) read(name string) []byte {
	content, ok := t.pending[name]
	if !ok {
		content = t.head(name)
	}
	if !content.Exists {
		t.check(fmt.Errorf("%s is missing", name))
	}
	return change.LF(content.Data)
}

// write sets a file, formatted if it is Go.
func (t *tree) write(name string, data []byte) {
	if strings.HasSuffix(name, ".go") {
		var err error
		if data, err = format.Source(data); err != nil {
			t.check(fmt.Errorf("%s: %w", name, err))
		}
	}
	t.pending[name] = change.Text(data)
}

func (t *tree) add(name, text string) {
	if t.head(name).Exists {
		t.check(fmt.Errorf("%s exists already", name))
	}
	t.write(name, []byte(text))
}

func (t *tree) remove(name string) { t.pending[name] = change.Content{} }

// replace replaces every occurrence of old in a file. There must be one.
func (t *tree) replace(name, old, replacement string) {
	data := t.read(name)
	if !bytes.Contains(data, []byte(old)) {
		t.check(fmt.Errorf("%s lacks %q", name, old))
	}
	t.write(name, bytes.ReplaceAll(data, []byte(old), []byte(replacement)))
}

// A locator picks the part of a Go file to replace, which may be empty. It returns no position if it finds none.
type locator func(*ast.File) (start, end token.Pos)

// splice puts text in the place that locate picks in a Go file. What is for the error.
func (t *tree) splice(name, what string, locate locator, text string) {
	file := t.parse(name, t.read(name))
	start, end := locate(file.File)
	if !start.IsValid() {
		t.check(fmt.Errorf("%s lacks %s", name, what))
		return
	}
	t.write(name, []byte(file.text(file.FileStart, start)+text+file.text(end, file.FileEnd)))
}

// A goFile is a parsed file with its source.
type goFile struct {
	*ast.File
	source []byte
}

func (t *tree) parse(name string, source []byte) goFile {
	source = change.LF(source)
	syntax, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ParseComments|parser.SkipObjectResolution)
	t.check(err)
	return goFile{syntax, source}
}

func (f goFile) text(start, end token.Pos) string {
	return string(f.source[start-f.FileStart : end-f.FileStart])
}

// declarations returns the source of the declarations that keep chooses, each with the comment and the space before it.
func (f goFile) declarations(keep func(ast.Decl) bool) string {
	var text strings.Builder
	for i, decl := range f.Decls {
		if i > 0 && keep(decl) { // The first holds the imports.
			text.WriteString(f.text(f.Decls[i-1].End(), decl.End()))
		}
	}
	return text.String()
}

func (f goFile) imports() []string {
	var paths []string
	for _, spec := range f.Imports {
		paths = append(paths, strings.Trim(spec.Path.Value, `"`))
	}
	return paths
}

// commit returns the changes since the last commit.
func (t *tree) commit() (change.Set, error) {
	var changes change.Set
	for _, name := range slices.Sorted(maps.Keys(t.pending)) {
		before := t.head(name)
		before.Data = change.LF(before.Data) // as git stores it
		changes = append(changes, change.File{Path: name, Before: before, After: t.pending[name]})
	}
	maps.Copy(t.committed, t.pending)
	clear(t.pending)
	return changes, t.err
}
