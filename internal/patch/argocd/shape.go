package argocd

import (
	"errors"
	"fmt"
	"go/ast"
	"go/types"
	"slices"

	"github.com/everyshard/everyshard/internal/patch/graft"
)

var (
	getClusterSharding = graft.Func{Dir: shardingDir, Name: "GetClusterSharding"}
	newCommand         = graft.Func{Dir: commandDir, Name: "NewCommand"}
	// startHook has the controller's context, runs before its informers start,
	// and unlike Run has kept its signature.
	startHook = controllerMethod("RegisterClusterSecretUpdater")
)

// cacheMethods are the methods of ClusterShardingCache that the wrapper has.
var cacheMethods = []string{
	"Init", "Add", "Delete", "Update", "AddApp", "DeleteApp", "UpdateApp",
	"IsManagedCluster", "IsManagedClusterByServer", "GetDistribution", "GetAppDistribution", "UpdateShard",
}

func controllerMethod(name string) graft.Func {
	return graft.Func{Dir: controllerDir, Receiver: "*ApplicationController", Name: name}
}

// checkShape refuses a tree that would need more of the wrappers than they
// have, or in which they would compile and never run.
func checkShape(d *graft.Draft) error {
	return errors.Join(
		checkCacheMethods(d),
		d.CheckUses(controllerMethod("Run"), startHook.Name),
		d.CheckUses(getClusterSharding, "NewClusterSharding"),
		// If the command took its context from elsewhere, the gate could not stop it.
		d.CheckUses(newCommand, "RunE"),
		d.CheckUses(newCommand, "Context"),
	)
}

func checkCacheMethods(d *graft.Draft) error {
	spec, err := d.Type(shardingDir, "ClusterShardingCache")
	if err != nil {
		return err
	}
	cache, ok := spec.Type.(*ast.InterfaceType)
	if !ok {
		return fmt.Errorf("ClusterShardingCache is not an interface: %w", graft.ErrUnsupported)
	}
	for _, method := range cache.Methods.List {
		name := types.ExprString(method.Type)
		if len(method.Names) > 0 {
			name = method.Names[0].Name
		}
		if !slices.Contains(cacheMethods, name) {
			return fmt.Errorf("ClusterShardingCache has %s, which everyshard does not implement: %w", name, graft.ErrUnsupported)
		}
	}
	return nil
}

// honoursSkipReconcile reports whether the unpatched cache passes over a cluster with the skip-reconcile annotation, as it does from 3.4 on.
func honoursSkipReconcile(d *graft.Draft) (bool, error) {
	files, err := d.Package(shardingDir)
	return slices.ContainsFunc(files, func(file graft.GoFile) bool { return graft.Identifiers(file.Syntax)["AnnotationKeyAppSkipReconcile"] }), err
}
