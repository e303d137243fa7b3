package patch

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/everyshard/everyshard/internal/patch/gomod"
	"github.com/everyshard/everyshard/internal/patch/graft"
	"github.com/everyshard/everyshard/internal/patch/tekton"
)

const nextStep = "Next, before you roll out the patched image: run `everyshard enable STATEFULSET -n NAMESPACE`, so that the pods can read how many replicas there are. " +
	"A Deployment needs only the image."

// A concern is something in a controller's own code that the patch cannot take care of.
type concern struct {
	// found goes by names, because types would need a build.
	found func(module string, node ast.Node) bool
	// note has a verb for the places.
	note string
}

var concerns = []concern{
	{handlesDemote, "Check what happens on Demote at %s. An unpatched pod is hardly ever demoted while it runs. " +
		"A patched one is, whenever one bucket moves to another pod, and it keeps its other buckets: the code must stop only the work of the bucket that it is given."},
	{selects("NewStatefulSetBucketAndSet", "WithStatefulSetElectorBuilder"), "The code at %s picks its own bucket, so the patch cannot give it more. " +
		"With more buckets than replicas it loses keys, unless STATEFUL_REPLICA_COUNT is set: `everyshard enable --declare-count` does that."},
	{selects("WithStandardLeaderElectorBuilder"), "The code at %s asks for Lease mode itself. The patch changes nothing for the controllers that run under it."},
	{importsResolverFramework, "The code at %s uses Tekton's resolver framework, which is patched only in a checkout of " + tekton.Module + ". " +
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

// advice returns what the user must look at once the project is patched, and what to do next.
func (p *project) advice() []string {
	places := make([][]string, len(concerns))
	for _, m := range p.manifests() {
		eachSource(m, func(file *ast.File, at func(token.Pos) token.Position) {
			for node := range ast.Preorder(file) {
				for i, c := range concerns {
					if c.found(m.Module, node) {
						position := at(node.Pos())
						places[i] = append(places[i], fmt.Sprintf("%s:%d", p.relative(position.Filename), position.Line))
					}
				}
			}
		})
	}
	var notes []string
	for i, c := range concerns {
		if len(places[i]) > 0 {
			notes = append(notes, fmt.Sprintf(c.note, graft.List(slices.Compact(places[i]))))
		}
	}
	return append(notes, nextStep)
}

// eachSource visits the files of a module that are neither tests nor generated.
// It passes over what it cannot read: that is for the build to report, and no reason not to patch.
func eachSource(m *gomod.Manifest, visit func(file *ast.File, at func(token.Pos) token.Position)) {
	if m.Module == "" {
		return
	}
	tree := os.DirFS(m.Dir())
	_ = fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
		case entry.IsDir() && (entry.Name() == "testdata" || isNotModule(tree, name)):
			return fs.SkipDir
		case graft.IsSource(name):
			positions := token.NewFileSet()
			file, err := parser.ParseFile(positions, filepath.Join(m.Dir(), name), nil, parser.ParseComments|parser.SkipObjectResolution)
			if err == nil && !ast.IsGenerated(file) {
				visit(file, positions.Position)
			}
		}
		return nil //nolint:nilerr // What cannot be read is passed over.
	})
}
