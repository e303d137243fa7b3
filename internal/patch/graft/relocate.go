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

// InjectedDir is the directory of a patched module that holds our packages.
const InjectedDir = "internal/everyshard"

// A Relocation moves our packages into the [InjectedDir] of another module.
type Relocation struct {
	// Sources is our module's tree, normally everyshard.Sources.
	Sources fs.FS
	// Wrappers has each wrapper at wrappers/NAME.txt.
	Wrappers fs.FS
	// Module is the path of the module that receives them, such as "knative.dev/pkg".
	Module string
}

// Destination returns where a file or a package of ours goes, such as "internal/injected/knative".
func Destination(name string) string {
	return path.Join(InjectedDir, strings.TrimPrefix(name, "internal/injected/"))
}

// AddWrapper is [Relocation.AddFile] for one of the Wrappers, with pairs of texts replaced in it.
func (r Relocation) AddWrapper(d *Draft, name, wrapper string, replacements ...string) error {
	source, err := fs.ReadFile(r.Wrappers, "wrappers/"+wrapper+".txt")
	if err != nil {
		return err
	}
	return r.AddFile(d, name, []byte(strings.NewReplacer(replacements...).Replace(string(source))))
}

// AddFile adds a Go file to the draft, with the whole of each package of ours that it
// imports, directly or not, and no others: `go mod vendor` would drop those.
func (r Relocation) AddFile(d *Draft, name string, source []byte) error {
	rewritten, imported, err := r.Rewrite(name, source)
	if err != nil {
		return err
	}
	if err := d.Add(name, rewritten); err != nil {
		return err
	}
	for _, pkg := range imported {
		if !d.HasAdded(Destination(pkg)) {
			if err := r.addPackage(d, pkg); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r Relocation) addPackage(d *Draft, pkg string) error {
	entries, err := fs.ReadDir(r.Sources, pkg)
	if err != nil {
		return fmt.Errorf("this build of everyshard lacks the sources of %s: %w", pkg, err)
	}
	for _, entry := range entries {
		name := path.Join(pkg, entry.Name())
		if !IsSource(name) {
			continue
		}
		source, err := fs.ReadFile(r.Sources, name)
		if err != nil {
			return err
		}
		if err := r.AddFile(d, Destination(name), source); err != nil {
			return err
		}
	}
	return nil
}

// Rewrite returns a Go file, formatted, that imports our packages from their new
// place, and lists those packages.
func (r Relocation) Rewrite(name string, source []byte) (rewritten []byte, imported []string, err error) {
	source = change.LF(source)
	file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
	if err != nil {
		return nil, nil, err
	}
	for _, spec := range slices.Backward(file.Imports) {
		if pkg, ours := strings.CutPrefix(importPath(spec), OurModule+"/"); ours {
			imported = append(imported, pkg)
			moved := strconv.Quote(path.Join(r.Module, Destination(pkg)))
			source = slices.Concat(source[:spec.Path.Pos()-file.FileStart], []byte(moved), source[spec.Path.End()-file.FileStart:])
		}
	}
	if rewritten, err = format.Source(source); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", name, err)
	}
	return rewritten, imported, nil
}
