package route

import (
	"github.com/everyshard/everyshard/internal/patch/advice"
	"github.com/everyshard/everyshard/internal/patch/graft"
)

// A Dependency is a module that everyshard patches for the projects that require it.
type Dependency struct {
	Module string
	// Edit makes the patch, on a draft that shows the module unpatched.
	Edit func(*graft.Draft, Tree) error
	// Packages are the directories of the packages that Edit may wrap.
	Packages []string
	// Election is the package without which a program has no sharding to patch.
	Election string
	// Widest is a package whose own imports include all that the patch imports.
	Widest string
	// RootIsPackage means that a vendor directory can have the files at the module's root, dot files included.
	RootIsPackage bool
	// Concerns and NextStep make the notes that come with the patch.
	Concerns []advice.Concern
	NextStep string
}

// Tree says what the files of a dependency do not.
type Tree struct {
	// Go is the go line of the module, such as "1.24.0".
	Go string
	// Pruned is set in a vendor directory, which holds only the packages in use.
	Pruned bool
}

// Target returns the patch for a tree of the dependency.
func (dep Dependency) Target(tree Tree) graft.Target {
	return graft.Target{Name: dep.Module, Edit: func(d *graft.Draft) error { return dep.Edit(d, tree) }}
}

// vendoredPath is where the vendored tree is, from the directory of a build.
func (dep Dependency) vendoredPath() string { return "vendor/" + dep.Module }
