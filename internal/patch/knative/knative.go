// Package knative is the patch for knative.dev/pkg.
package knative

import (
	"embed"
	"fmt"
	"go/version"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/everyshard/everyshard"
	"github.com/everyshard/everyshard/internal/patch/graft"
)

// Module is the path of the patched module.
const Module = "knative.dev/pkg"

// oldestGo is the go line of release-1.18, which our sources are written to.
const oldestGo = "go1.23"

// Relocation puts our packages into knative.dev/pkg.
var Relocation = graft.Relocation{Sources: everyshard.Sources, Module: Module}

// The wrappers compile only inside knative.dev/pkg, so here they are text.
//
//go:embed wrappers
var wrappers embed.FS

// Wrappers has each wrapper at wrappers/<its path in knative.dev/pkg>.txt.
var Wrappers fs.FS = wrappers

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

// Tree says what the files of a tree to patch do not.
type Tree struct {
	// Go is the go line of the module, such as "1.24.0".
	Go string
	// Pruned is set in a vendor directory, which holds only the packages in use.
	Pruned bool
}

// Target returns the patch for the tree.
func (t Tree) Target() graft.Target { return graft.Target{Name: Module, Edit: t.edit} }

func (t Tree) edit(d *graft.Draft) error {
	files, err := t.wrappers(d)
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
	if version.Compare("go"+t.Go, oldestGo) < 0 {
		return fmt.Errorf("it is written for Go %s, so it is older than release-1.18; move to that release or a later one, as with `go get %s@release-1.18`", t.Go, Module)
	}

	for _, name := range files {
		source, err := fs.ReadFile(Wrappers, "wrappers/"+name+".txt")
		if err != nil {
			return err
		}
		if err := Relocation.AddFile(d, name, source); err != nil {
			return err
		}
	}
	return nil
}

// wrappers lists the wrapper files that the tree can take.
func (t Tree) wrappers(d *graft.Draft) ([]string, error) {
	var files []string
	for _, dir := range []string{"leaderelection", "controller", "injection"} {
		sources, err := d.Package(dir)
		if err != nil {
			return nil, err
		}
		if len(sources) > 0 || !t.Pruned && dir != "injection" {
			files = append(files, dir+"/everyshard.go")
		}
	}

	// Asking what stock controller imports, and not what go.mod requires, means
	// that metrics never bring a module into a build that lacked it.
	imports, err := Reach(d, "controller")
	if slices.Contains(imports, "go.opentelemetry.io/otel") && slices.Contains(imports, "go.opentelemetry.io/otel/metric") {
		files = append(files, "controller/everyshard_metrics.go")
	}
	return files, err
}

// Reach lists, sorted, what the packages in dirs import, directly or through
// other packages of the module.
func Reach(d *graft.Draft, dirs ...string) ([]string, error) {
	reached := map[string]bool{}
	for queue := slices.Clone(dirs); len(queue) > 0; queue = queue[1:] {
		imports, err := d.Imports(queue[0])
		if err != nil {
			return nil, err
		}
		for _, pkg := range imports {
			if dir, inside := strings.CutPrefix(pkg, Module+"/"); inside && !reached[pkg] {
				queue = append(queue, dir)
			}
			reached[pkg] = true
		}
	}
	return slices.Sorted(maps.Keys(reached)), nil
}
