package main

import (
	"errors"
	"go/ast"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/everyshard/everyshard/internal/patch/change"
	"github.com/everyshard/everyshard/internal/patch/gomod"
	"github.com/everyshard/everyshard/internal/patch/graft"
	"github.com/everyshard/everyshard/internal/patch/knative"
)

// addTests adds those tests of one of our packages that can run inside knative/pkg, whose go.mod is mod.
func addTests(t *tree, ours fs.FS, pkg string, mod *gomod.Manifest) {
	names, err := fs.Glob(ours, pkg+"/*_test.go")
	t.check(err)
	kept := map[string]goFile{}
	var dropped []goFile
	for _, name := range names {
		source, err := fs.ReadFile(ours, name)
		t.check(err)
		file := t.parse(name, source)
		if knative.IsInjected(path.Base(name)) && !slices.ContainsFunc(file.imports(), func(pkg string) bool { return !canImport(mod, pkg) }) {
			kept[name] = file
		} else {
			dropped = append(dropped, file)
		}
	}
	for ; len(dropped) > 0; dropped = dropped[1:] {
		for name, file := range kept {
			if uses(file, dropped[0]) {
				dropped = append(dropped, file)
				delete(kept, name)
			}
		}
	}
	if len(kept) == 0 {
		return
	}

	moved := func(name string) string { return knative.Relocation.Destination(pkg) + strings.TrimPrefix(name, pkg) }
	for _, name := range slices.Sorted(maps.Keys(kept)) {
		source, err := knative.Relocation.Rewrite(name, kept[name].source)
		t.check(err)
		t.add(moved(name), licensed(t, string(source)))
	}
	if err := fs.WalkDir(ours, pkg+"/testdata", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(ours, name)
		t.add(moved(name), string(change.LF(data)))
		return err
	}); !errors.Is(err, fs.ErrNotExist) {
		t.check(err)
	}
}

// canImport reports whether a test of ours may still import a package once it is inside knative/pkg.
func canImport(mod *gomod.Manifest, pkg string) bool {
	if dir, ours := strings.CutPrefix(pkg, graft.OurModule+"/"); ours {
		return slices.Contains(knative.Packages, dir)
	}
	if dir, upstream := strings.CutPrefix(pkg, knative.Module+"/"); upstream {
		// These are no longer stock there, and they import the engine.
		top, _, _ := strings.Cut(dir, "/")
		return !slices.Contains([]string{"leaderelection", "controller", "injection", "client", "webhook"}, top)
	}
	for ; pkg != "."; pkg = path.Dir(pkg) {
		if mod.Requires[pkg] != "" || path.Dir(pkg) == "." && !strings.Contains(pkg, ".") {
			return true
		}
	}
	return false
}

// uses reports whether a file refers to something that another declares. It goes
// by names, because types would need a build.
func uses(file, other goFile) bool {
	return slices.ContainsFunc(file.Unresolved, func(ident *ast.Ident) bool {
		return other.Scope.Lookup(ident.Name) != nil
	})
}
