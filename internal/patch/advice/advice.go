// Package advice searches the user's own code for what a patch cannot take care of.
package advice

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/everyshard/everyshard/internal/patch/gomod"
	"github.com/everyshard/everyshard/internal/patch/graft"
)

// A Concern is one kind of code to search for, with what to tell the user about it.
type Concern struct {
	// Found goes by names, because types would need a build.
	Found func(module string, node ast.Node) bool
	// Note has a %s for the places.
	Note string
}

// Notes returns the note of each concern that is found in the modules. Its paths start at dir.
func Notes(concerns []Concern, dir string, modules []*gomod.Manifest) []string {
	places := make([][]string, len(concerns))
	for _, m := range modules {
		eachNode(m, func(node ast.Node, at token.Position) {
			for i, c := range concerns {
				if c.Found(m.Module, node) {
					places[i] = append(places[i], fmt.Sprintf("%s:%d", gomod.Relative(dir, at.Filename), at.Line))
				}
			}
		})
	}
	var notes []string
	for i, c := range concerns {
		if len(places[i]) > 0 {
			notes = append(notes, fmt.Sprintf(c.Note, graft.List(slices.Compact(places[i]))))
		}
	}
	return notes
}

// eachNode visits the syntax of those files of a module that are neither tests nor generated.
// It passes over what it cannot read: that is for the build to report, and no reason not to patch.
func eachNode(m *gomod.Manifest, visit func(ast.Node, token.Position)) {
	if m.Module == "" {
		return
	}
	tree := os.DirFS(m.Dir())
	_ = fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
		case entry.IsDir() && (entry.Name() == "testdata" || gomod.IsOutside(tree, name)):
			return fs.SkipDir
		case graft.IsSource(name):
			positions := token.NewFileSet()
			file, err := parser.ParseFile(positions, filepath.Join(m.Dir(), name), nil, parser.ParseComments|parser.SkipObjectResolution)
			if err == nil && !ast.IsGenerated(file) {
				for node := range ast.Preorder(file) {
					visit(node, positions.Position(node.Pos()))
				}
			}
		}
		return nil //nolint:nilerr // What cannot be read is passed over.
	})
}
