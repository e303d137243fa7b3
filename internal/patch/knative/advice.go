package knative

import (
	"go/ast"
	"path"
	"slices"
	"strconv"

	"github.com/everyshard/everyshard/internal/patch/advice"
	"github.com/everyshard/everyshard/internal/patch/tekton"
)

const nextStep = "Next, before you roll out the patched image: run `everyshard enable NAME -n NAMESPACE`, so that the pods can read how many replicas there are. " +
	"A Deployment needs that only if its pods may not list and watch Leases."

var concerns = []advice.Concern{
	{Found: handlesDemote, Note: "Check what happens on Demote at %s. An unpatched pod is hardly ever demoted while it runs. " +
		"A patched one is, whenever one bucket moves to another pod, and it keeps its other buckets: the code must stop only the work of the bucket that it is given."},
	{Found: selects("NewStatefulSetBucketAndSet", "WithStatefulSetElectorBuilder"), Note: "The code at %s picks its own bucket, and keeps it for the life of the process. " +
		"With more buckets than replicas it loses keys, unless the bucket is from NewStatefulSetBucketAndSet and the pods can read their StatefulSet, as after `everyshard enable`. " +
		"They then restart themselves when the replicas change."},
	{Found: selects("WithStandardLeaderElectorBuilder"), Note: "The code at %s asks for Lease mode itself. The patch changes nothing for the controllers that run under it."},
	{Found: importsResolverFramework, Note: "The code at %s uses Tekton's resolver framework, which is patched only in a checkout of " + tekton.Module + ". " +
		"If one process runs several resolvers, they can fail each other's requests whenever a bucket moves: depend on a patched checkout."},
}

func handlesDemote(_ string, node ast.Node) bool {
	switch node := node.(type) {
	case *ast.Ident:
		return node.Name == "DemoteFunc"
	case *ast.FuncDecl:
		return node.Recv != nil && node.Name.Name == "Demote"
	}
	return false
}

func selects(names ...string) func(string, ast.Node) bool {
	return func(_ string, node ast.Node) bool {
		selector, ok := node.(*ast.SelectorExpr)
		return ok && slices.Contains(names, selector.Sel.Name)
	}
}

func importsResolverFramework(module string, node ast.Node) bool {
	spec, ok := node.(*ast.ImportSpec)
	return ok && module != tekton.Module && slices.ContainsFunc(tekton.Frameworks, func(dir string) bool {
		return spec.Path.Value == strconv.Quote(path.Join(tekton.Module, dir))
	})
}
