// Package argocd wires everyshard's cluster sharding into a checkout of Argo CD.
package argocd

import (
	"embed"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/everyshard/everyshard"
	"github.com/everyshard/everyshard/internal/patch/graft"
)

const (
	project = "github.com/argoproj/argo-cd"
	module  = project + "/v3"

	controllerDir = "controller"
	shardingDir   = "controller/sharding"
	cacheDir      = "controller/cache"
	commandDir    = "cmd/argocd-application-controller/commands"
	wrapperFile   = "everyshard.go"
)

// The wrappers compile only inside Argo CD, so here they are text.
//
//go:embed wrappers
var wrappers embed.FS

var relocation = graft.Relocation{Sources: everyshard.Sources, Wrappers: wrappers, Module: module}

// Recognize returns the target for a module path, if that is Argo CD's. The
// target of any major version but 3 refuses, by name.
func Recognize(modulePath string) (graft.Target, bool) {
	major, versioned := strings.CutPrefix(modulePath, project+"/v")
	if modulePath != project && (!versioned || strings.Trim(major, "0123456789") != "") {
		return graft.Target{}, false
	}
	return graft.Target{Name: modulePath, Edit: func(d *graft.Draft) error {
		if modulePath != module {
			return fmt.Errorf("only Argo CD 3 can be patched: %w", graft.ErrUnsupported)
		}
		for _, step := range []func(*graft.Draft) error{checkShape, wrapSharding, wrapController, wrapCache, wrapSecretReaders} {
			if err := step(d); err != nil {
				return err
			}
		}
		return nil
	}}, true
}

func wrapSharding(d *graft.Draft) error {
	honours, err := honoursSkipReconcile(d)
	return errors.Join(
		err,
		d.Rename(graft.Func{Dir: shardingDir, Name: "NewClusterSharding"},
			"func(db.ArgoDB, int, int, string) ClusterShardingCache"),
		d.Rename(getClusterSharding,
			"func(kubernetes.Interface, *settings.SettingsManager, string, bool) (ClusterShardingCache, error)"),
		relocation.AddWrapper(d, path.Join(shardingDir, wrapperFile), "sharding.go", "honoursSkipReconcile = true", fmt.Sprint("honoursSkipReconcile = ", honours)),
		relocation.AddWrapper(d, path.Join(shardingDir, "everyshard_test.go"), "sharding_test.go"),
	)
}

func wrapController(d *graft.Draft) error {
	return errors.Join(
		d.Rename(startHook, "func(context.Context)"),
		d.Rename(controllerMethod("needRefreshAppStatus"), "func(*appv1.Application, time.Duration, time.Duration) (bool, appv1.RefreshType, CompareWith)"),
		d.Rename(controllerMethod("canProcessApp"), "func(any) bool"),
		d.Rename(graft.Func{Dir: controllerDir, Receiver: "*clusterInfoUpdater", Name: "Run"}, "func(context.Context)"),
		relocation.AddWrapper(d, path.Join("util/cache", wrapperFile), "memory.go"),
		relocation.AddWrapper(d, path.Join(controllerDir, wrapperFile), "controller.go"),
		relocation.AddWrapper(d, path.Join("controller/metrics", wrapperFile), "metrics.go"),
		d.Rename(newCommand, "func() *cobra.Command"),
		relocation.AddWrapper(d, path.Join(commandDir, wrapperFile), "command.go"),
	)
}

func wrapCache(d *graft.Draft) error {
	method := func(name string) graft.Func {
		return graft.Func{Dir: cacheDir, Receiver: "*liveStateCache", Name: name}
	}
	// That package moved into Argo CD's repository in 3.4.
	engine, err := d.Import(method("GetClustersInfo"), "clustercache")
	if err != nil {
		return err
	}
	return errors.Join(
		d.Rename(method("handleDeleteEvent"), "func(string)"),
		d.Rename(method("canHandleCluster"), "func(*appv1.Cluster) bool"),
		d.Rename(method("GetClustersInfo"), "func() []clustercache.ClusterInfo"),
		relocation.AddWrapper(d, path.Join(cacheDir, wrapperFile), "cache.go", "github.com/argoproj/gitops-engine/pkg/cache", engine),
	)
}

// wrapSecretReaders wraps each function that reads a cluster's Secret. Later
// releases have a second one, for the informer in util/settings.
func wrapSecretReaders(d *graft.Draft) error {
	readers := []graft.Func{{Dir: "util/db", Name: "SecretToCluster"}}
	second := graft.Func{Dir: "util/settings", Name: "secretToCluster"}
	if _, err := d.Signature(second); err == nil {
		readers = append(readers, second)
	} else if !errors.Is(err, graft.ErrUnsupported) {
		return err
	}
	for _, reader := range readers {
		if err := errors.Join(
			d.Rename(reader, "func(*corev1.Secret) (*appv1.Cluster, error)"),
			relocation.AddWrapper(d, path.Join(reader.Dir, wrapperFile), "secret.go", "package db", "package "+path.Base(reader.Dir), " SecretToCluster", " "+reader.Name),
		); err != nil {
			return err
		}
	}
	return nil
}
