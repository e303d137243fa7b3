package ctrlruntime

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"

	"github.com/everyshard/everyshard/internal/patch/graft"
)

// fields lists those that the wrappers use, with their types.
var fields = []struct{ dir, in, name, is string }{
	{managerDir, "controllerManager", "resourceLock", "resourcelock.Interface"},
	{managerDir, "controllerManager", "leaderElectionReleaseOnCancel", "bool"},
	{managerDir, "controllerManager", "leaseDuration", "time.Duration"},
	{managerDir, "controllerManager", "renewDeadline", "time.Duration"},
	{managerDir, "controllerManager", "retryPeriod", "time.Duration"},
	{controllerDir, "Controller", "mu", "sync.Mutex"},
	{controllerDir, "Controller", "Started", "bool"},
	{controllerDir, "Controller", "startWatches", "[]source.TypedSource[request]"},
	{controllerDir, "Controller", "Queue", "priorityqueue.PriorityQueue[request]"},
	{sourceDir, "Kind", "Cache", "cache.Cache"},
	{sourceDir, "Kind", "Handler", "handler.TypedEventHandler[object, request]"},
	{sourceDir, "Kind", "Predicates", "[]predicate.TypedPredicate[object]"},
}

// calls lists the names that a declaration must use for a wrapper to take effect.
var calls = []struct {
	caller graft.Func
	name   string
}{
	{graft.Func{Dir: managerDir, Name: "New"}, "controllerManager"},
	{graft.Func{Dir: managerDir, Receiver: "*controllerManager", Name: "Start"}, "resourceLock"},
	{graft.Func{Dir: controllerDir, Receiver: controllerType, Name: "processNextWorkItem"}, "reconcileHandler"},
	{graft.Func{Dir: controllerDir, Receiver: controllerType, Name: "reconcileHandler"}, "Reconcile"},
	{graft.Func{Dir: sourceDir, Receiver: "*EventHandler[object, request]", Name: "OnAdd"}, "IsInInitialList"},
}

// checkShape refuses a tree in whose given directories the wrappers would not compile, or would never run.
func checkShape(d *graft.Draft, dirs []string) error {
	for _, f := range fields {
		if !slices.Contains(dirs, f.dir) {
			continue
		}
		if found, err := fieldType(d, f.dir, f.in, f.name); err != nil {
			return err
		} else if found != f.is {
			return fmt.Errorf("%s.%s has no field %s of type %s: %w", f.dir, f.in, f.name, f.is, graft.ErrUnsupported)
		}
	}
	for _, call := range calls {
		if slices.Contains(dirs, call.caller.Dir) {
			if err := d.CheckUses(call.caller, call.name); err != nil {
				return err
			}
		}
	}
	return nil
}

// fieldType returns the type of a struct's field as it is written, or "" if there is no such field.
func fieldType(d *graft.Draft, dir, in, name string) (string, error) {
	spec, err := d.Type(dir, in)
	if err != nil {
		return "", err
	}
	if structure, is := spec.Type.(*ast.StructType); is {
		for _, field := range structure.Fields.List {
			if slices.ContainsFunc(field.Names, func(n *ast.Ident) bool { return n.Name == name }) {
				return types.ExprString(field.Type), nil
			}
		}
	}
	return "", nil
}
