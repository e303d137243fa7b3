package route

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/everyshard/everyshard/internal/patch/change"
	"github.com/everyshard/everyshard/internal/patch/gomod"
	"github.com/everyshard/everyshard/internal/patch/graft"
)

// vendorListPath starts at the directory of a build.
const vendorListPath = "vendor/modules.txt"

var errOutdatedVendor = errors.New("run `go mod vendor` first")

// A vendor is the vendor directory of a build. It is edited, not made afresh,
// which needs no download and keeps whatever else the project has patched in it.
type vendor struct {
	dep      Dependency
	build    gomod.Build
	listFile change.Content
	list     gomod.VendorList
	// tree is the vendored dependency.
	tree fs.FS
	// stamp is set if a diff patched the tree.
	stamp *graft.Stamp
}

// openVendor returns nil if the build has no vendor directory.
func openVendor(dep Dependency, build gomod.Build) (*vendor, error) {
	listFile, err := change.Read(os.DirFS(build.Dir()), vendorListPath)
	list := gomod.ParseVendorList(listFile.Data)
	if err != nil || !listFile.Exists || list.IsWorkspace() != build.IsWorkspace() {
		return nil, err
	}
	tree := os.DirFS(filepath.Join(build.Dir(), filepath.FromSlash(dep.vendoredPath())))
	stamp, err := graft.ReadStamp(tree)
	if stamp != nil && stamp.Copy != nil {
		// It came with a root package, from the copy.
		stamp = nil
	}
	return &vendor{dep, build, listFile, list, tree, stamp}, err
}

// target returns the patch for the vendored tree, which must be of the version that the build asks for.
func (v *vendor) target() (graft.Target, error) {
	entry, ok := v.list.Entry(v.dep.Module)
	if !ok || !entry.Agrees(v.build, v.dep.Module) {
		return graft.Target{}, fmt.Errorf("%s and %s disagree about %s; %w", vendorListPath, filepath.Base(v.build[0].Path), v.dep.Module, errOutdatedVendor)
	}
	return graft.Target{Name: v.dep.Module, Edit: func(d *graft.Draft) error {
		if err := v.dep.Edit(d, Tree{Go: entry.Go, Pruned: true}); err != nil {
			return err
		}
		return v.hasImportsOf(d)
	}}, nil
}

// hasImportsOf returns an error if the patched packages import one that is not vendored.
func (v *vendor) hasImportsOf(d *graft.Draft) error {
	imports, err := d.Reach(v.dep.Module, v.dep.Packages...)
	missing := slices.DeleteFunc(imports, func(pkg string) bool {
		host, _, _ := strings.Cut(pkg, "/")
		return !strings.Contains(host, ".") || strings.HasPrefix(pkg, v.injectedPrefix()+"/") || slices.Contains(v.list, pkg)
	})
	if len(missing) > 0 {
		return fmt.Errorf("the patch imports %s, which is not vendored; import %s/%s somewhere, and %w", graft.List(missing), v.dep.Module, v.dep.Widest, errOutdatedVendor)
	}
	return err
}

func (v *vendor) injectedPrefix() string { return v.dep.Module + "/" + graft.InjectedDir }

// changes returns the changes to the build's directory that give the tree a
// draft's content, and list the packages that the draft added and the replacements of after.
func (v *vendor) changes(d *graft.Draft, after gomod.Build) (change.Set, error) {
	var packages []string
	for _, dir := range d.AddedDirs() {
		if strings.HasPrefix(dir, graft.InjectedDir) {
			packages = append(packages, v.dep.Module+"/"+dir)
		}
	}
	list := v.list.WithPackages(v.dep.Module, v.injectedPrefix(), packages).WithReplacements(after, v.dep.Module)

	changes, err := d.Changes()
	changes = changes.Under(v.dep.vendoredPath())
	if !slices.Equal(list, v.list) {
		changes = append(changes, change.File{Path: vendorListPath, Before: v.listFile, After: change.Text(list.Format(v.listFile.Data))})
	}
	return changes, err
}

// follow returns the changes that keep the vendor directory in step with the
// copy, whose stamp was old, when that is given new files, or is removed and has none.
func (v *vendor) follow(after gomod.Build, old *graft.Stamp, copied map[string]change.Content) (change.Set, error) {
	target, err := v.target()
	if err != nil {
		return nil, err
	}
	d := graft.NewDraft(v.tree)
	if v.stamp != nil {
		d, err = graft.Unpatched(v.tree)
	}
	if err == nil && old != nil {
		err = d.Revert(old.Record)
	}
	if err == nil && copied != nil {
		_, err = target.Apply(d)
	}
	if err != nil {
		return nil, err
	}
	changes, err := v.changes(d, after)
	if err != nil {
		return nil, err
	}
	atRoot, err := v.rootChanges(copied)
	// A diff's stamp gives way to the copy's.
	return append(slices.DeleteFunc(changes, func(f change.File) bool { return slices.Contains(atRoot.Paths(), f.Path) }), atRoot...), err
}

// freshVendor returns the changes to a build's directory that `go mod vendor` would make.
func freshVendor(ctx context.Context, build gomod.Build) (change.Set, error) {
	scratch, err := os.MkdirTemp("", "everyshard-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	if err := build.Vendor(ctx, scratch); err != nil {
		return nil, err
	}

	old, fresh := os.DirFS(filepath.Join(build.Dir(), "vendor")), os.DirFS(scratch)
	want := map[string]change.Content{}
	for _, tree := range []fs.FS{old, fresh} {
		names, err := listFiles(tree, change.IsScratch)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			if want[name], err = change.Read(fresh, name); err != nil {
				return nil, err
			}
		}
	}
	changes, err := change.To(old, want)
	return changes.Under("vendor"), err
}
