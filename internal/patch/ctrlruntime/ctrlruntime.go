// Package ctrlruntime is the patch for sigs.k8s.io/controller-runtime.
package ctrlruntime

import (
	"embed"
	"errors"
	"fmt"
	"slices"

	"github.com/everyshard/everyshard"
	"github.com/everyshard/everyshard/internal/patch/graft"
	"github.com/everyshard/everyshard/internal/patch/route"
)

// Module is the path of the patched module.
const Module = "sigs.k8s.io/controller-runtime"

const (
	managerDir    = "pkg/manager"
	controllerDir = "pkg/internal/controller"
	sourceDir     = "pkg/internal/source"
)

var packages = []string{managerDir, controllerDir, sourceDir}

// Dependency is controller-runtime, as the routes need to know it.
var Dependency = route.Dependency{
	Module:        Module,
	Edit:          edit,
	Packages:      packages,
	Election:      managerDir,
	Widest:        "pkg/builder",
	RootIsPackage: true,
	NextStep: "The operator behaves as before until you set EVERYSHARD_CONTROLLERS to the names of the controllers to shard. " +
		"Many controllers are not safe to shard: read docs/controller-runtime.md in everyshard's manual first.",
}

var relocation = graft.Relocation{Sources: everyshard.Sources, Wrappers: wrappers, Module: Module}

// The wrappers compile only inside controller-runtime, so here they are text, each under its path there.
//
//go:embed wrappers
var wrappers embed.FS

const controllerType = "*Controller[request]"

// renames lists each wrapped declaration with the signature that its wrapper expects.
var renames = []struct {
	graft.Func
	Signature string
}{
	{graft.Func{Dir: managerDir, Name: "New"}, "func(*rest.Config, Options) (Manager, error)"},
	{graft.Func{Dir: controllerDir, Receiver: controllerType, Name: "Watch"}, "func(source.TypedSource[request]) error"},
	{graft.Func{Dir: controllerDir, Receiver: controllerType, Name: "Reconcile"}, "func(context.Context, request) (reconcile.Result, error)"},
	{graft.Func{Dir: controllerDir, Receiver: controllerType, Name: "reconcileHandler"}, "func(context.Context, request, int)"},
}

func edit(d *graft.Draft, tree route.Tree) error {
	var dirs []string
	for _, dir := range packages {
		sources, err := d.Package(dir)
		if err != nil {
			return err
		}
		if len(sources) > 0 || !tree.Pruned {
			dirs = append(dirs, dir)
		}
	}
	// A module that vendors no manager runs no controller.
	if !slices.Contains(dirs, managerDir) {
		return nil
	}
	if err := wrap(d, dirs); errors.Is(err, graft.ErrUnsupported) {
		return fmt.Errorf("%w. The oldest is v0.21.0", err)
	} else if err != nil {
		return err
	}
	return nil
}

func wrap(d *graft.Draft, dirs []string) error {
	if err := checkShape(d, dirs); err != nil {
		return err
	}
	for _, rename := range renames {
		if slices.Contains(dirs, rename.Dir) {
			if err := d.Rename(rename.Func, rename.Signature); err != nil {
				return err
			}
		}
	}
	var replacements []string
	if priority, _ := fieldType(d, "pkg/controller/priorityqueue", "AddOpts", "Priority"); priority == "int" {
		// It is a pointer from v0.22 on.
		replacements = []string{"Priority: &priority", "Priority: priority"}
	}
	for _, dir := range dirs {
		if err := relocation.AddWrapper(d, dir+"/everyshard.go", dir+"/everyshard.go", replacements...); err != nil {
			return err
		}
	}
	return nil
}
