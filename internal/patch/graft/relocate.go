package graft

import (
	"fmt"
	"go/format"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/everyshard/everyshard/internal/patch/change"
)

// OurModule is the module that injected code comes from.
const OurModule = "github.com/everyshard/everyshard"

// A Relocation moves our packages into another module, all under one directory.
type Relocation struct {
	// Sources is our module's tree, normally everyshard.Sources.
	Sources fs.FS
	// Module is the path of the module that receives them, such as "knative.dev/pkg".
	Module string
	// Dir is where in that module, such as "internal/everyshard".
	Dir string
}

// Destination returns the directory that receives one of our packages, such as "internal/injected/knative".
func (r Relocation) Destination(pkg string) string { return path.Join(r.Dir, strings.TrimPrefix(pkg, "internal/injected/")) }

// AddPackage adds the Go files of one of our packages to the draft, without its
// tests. If keep is not nil, it chooses among them by base name.
func (r Relocation) AddPackage(d *Draft, pkg string, keep func(name string) bool) error {
	entries, err := fs.ReadDir(r.Sources, pkg)
	if err != nil {
		return fmt.Errorf("this build of everyshard lacks the sources of %s: %w", pkg, err)
	}
	for _, entry := range entries {
		name := entry.Name()
		if !isSource(name) || keep != nil && !keep(name) {
			continue
		}
		source, err := fs.ReadFile(r.Sources, path.Join(pkg, name))
		if err != nil {
			return err
		}
		if err := r.AddFile(d, path.Join(r.Destination(pkg), name), source); err != nil {
			return err
		}
	}
	return nil
}

// AddFile adds a Go file to the draft, with its imports of our packages rewritten.
func (r Relocation) AddFile(d *Draft, name string, source []byte) error {
	rewritten, err := r.Rewrite(name, source)
	if err != nil {
		return err
	}
	return d.Add(name, rewritten)
}

// Rewrite returns a Go file, formatted, that imports our packages from their new place.
func (r Relocation) Rewrite(name string, source []byte) ([]byte, error) {
	source = change.LF(source)
	file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
	if err != nil {
		return nil, err
	}
	for _, spec := range slices.Backward(file.Imports) {
		if pkg, ours := strings.CutPrefix(importPath(spec), OurModule+"/"); ours {
			moved := strconv.Quote(path.Join(r.Module, r.Destination(pkg)))
			source = slices.Concat(source[:spec.Path.Pos()-file.FileStart], []byte(moved), source[spec.Path.End()-file.FileStart:])
		}
	}
	formatted, err := format.Source(source)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return formatted, nil
}
