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
		checkCalls(d, controllerMethod("Run"), startHook.Name),
		checkCalls(d, getClusterSharding, "NewClusterSharding"),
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

func checkCalls(d *graft.Draft, caller graft.Func, callee string) error {
	names, err := d.Identifiers(caller)
	if err == nil && !names[callee] {
		return fmt.Errorf("%s does not call %s: %w", caller, callee, graft.ErrUnsupported)
	}
	return err
}
