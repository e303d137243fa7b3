// Package knative is the patch for knative.dev/pkg.
package knative

import (
	"embed"
	"fmt"
	"go/version"
	"slices"

	"github.com/everyshard/everyshard"
	"github.com/everyshard/everyshard/internal/patch/graft"
	"github.com/everyshard/everyshard/internal/patch/route"
)

// Module is the path of the patched module.
const Module = "knative.dev/pkg"

var packages = []string{"leaderelection", "controller", "injection"}

// Dependency is knative.dev/pkg, as the routes need to know it.
var Dependency = route.Dependency{
	Module:   Module,
	Edit:     edit,
	Packages: packages,
	Election: "leaderelection",
	Widest:   "controller",
	Concerns: concerns,
	NextStep: nextStep,
}

// oldestGo is the go line of release-1.18, which our sources are written to.
const oldestGo = "go1.23"

// Relocation puts our packages into knative.dev/pkg.
var Relocation = graft.Relocation{Sources: everyshard.Sources, Wrappers: wrappers, Module: Module}

// The wrappers compile only inside knative.dev/pkg, so here they are text, each under its path there.
//
//go:embed wrappers
var wrappers embed.FS

// renames lists each wrapped declaration with the signature that its wrapper expects.
var renames = []struct {
	graft.Func
	Signature string
}{
	{graft.Func{Dir: "leaderelection", Name: "NewStatefulSetBucketAndSet"}, "func(int) (reconciler.Bucket, *hash.BucketSet, error)"},
	{graft.Func{Dir: "leaderelection", Name: "WithDynamicLeaderElectorBuilder"}, "func(context.Context, kubernetes.Interface, ComponentConfig) context.Context"},
	{graft.Func{Dir: "injection", Receiver: "*impl", Name: "SetupInformers"}, "func(context.Context, *rest.Config) (context.Context, []controller.Informer)"},
	{graft.Func{Dir: "controller", Receiver: "*Impl", Name: "RunContext"}, "func(context.Context, int) error"},
}

func edit(d *graft.Draft, tree route.Tree) error {
	files, err := wrappersFor(d, tree)
	if err != nil || len(files) == 0 {
		return err
	}
	for _, rename := range renames {
		if !slices.Contains(files, rename.Dir+"/everyshard.go") {
			continue
		}
		if err := d.Rename(rename.Func, rename.Signature); err != nil {
			return err
		}
	}
	if version.Compare("go"+tree.Go, oldestGo) < 0 {
		return fmt.Errorf("it is written for Go %s, so it is older than release-1.18; move to that release or a later one, as with `go get %s@release-1.18`", tree.Go, Module)
	}

	for _, name := range files {
		if err := Relocation.AddWrapper(d, name, name); err != nil {
			return err
		}
	}
	return nil
}

// wrappersFor lists the wrapper files that the tree can take.
func wrappersFor(d *graft.Draft, tree route.Tree) ([]string, error) {
	var files []string
	for _, dir := range packages {
		sources, err := d.Package(dir)
		if err != nil {
			return nil, err
		}
		if len(sources) > 0 || !tree.Pruned && dir != "injection" {
			files = append(files, dir+"/everyshard.go")
		}
	}

	// Asking what the unpatched controller imports, and not what go.mod requires,
	// means that metrics never bring a module into a build that lacked it.
	imports, err := d.Reach(Module, "controller")
	if slices.Contains(imports, "go.opentelemetry.io/otel") && slices.Contains(imports, "go.opentelemetry.io/otel/metric") {
		files = append(files, "controller/everyshard_metrics.go")
	}
	return files, err
}
