package graft

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
)

// Type returns the declaration of a type in the package in dir.
func (d *Draft) Type(dir, name string) (*ast.TypeSpec, error) {
	files, err := d.Package(dir)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		for _, decl := range file.Syntax.Decls {
			group, ok := decl.(*ast.GenDecl)
			if !ok {
				continue
			}
			for _, spec := range group.Specs {
				if typ, ok := spec.(*ast.TypeSpec); ok && typ.Name.Name == name {
					return typ, nil
				}
			}
		}
	}
	return nil, fmt.Errorf("the type %s.%s is not declared: %w", dir, name, ErrUnsupported)
}

// Identifiers returns the names that occur in the declaration of f.
func (d *Draft) Identifiers(f Func) (map[string]bool, error) {
	_, decl, err := d.find(f)
	if err != nil {
		return nil, err
	}
	return Identifiers(decl), nil
}

// CheckUses returns an error unless a name occurs in the declaration of f.
func (d *Draft) CheckUses(f Func, name string) error {
	names, err := d.Identifiers(f)
	if err == nil && !names[name] {
		return fmt.Errorf("%s does not use %s: %w", f, name, ErrUnsupported)
	}
	return err
}

// Import returns the path of the package that f's file imports under an explicit name.
func (d *Draft) Import(f Func, name string) (string, error) {
	file, _, err := d.find(f)
	if err != nil {
		return "", err
	}
	for _, spec := range file.Syntax.Imports {
		if spec.Name != nil && spec.Name.Name == name {
			return importPath(spec), nil
		}
	}
	return "", fmt.Errorf("%s imports nothing as %s: %w", file.Path, name, ErrUnsupported)
}

// Identifiers returns the names that occur in a piece of code.
func Identifiers(root ast.Node) map[string]bool {
	names := map[string]bool{}
	for node := range ast.Preorder(root) {
		if identifier, ok := node.(*ast.Ident); ok {
			names[identifier.Name] = true
		}
	}
	return names
}

// GoFile is a parsed source file.
type GoFile struct {
	Path   string
	Syntax *ast.File
}

// Package parses the draft's Go files in dir, without tests. A missing directory has none.
func (d *Draft) Package(dir string) ([]GoFile, error) {
	entries, err := fs.ReadDir(d.base, dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	paths := slices.Collect(maps.Keys(d.pending))
	for _, entry := range entries {
		paths = append(paths, path.Join(dir, entry.Name()))
	}
	slices.Sort(paths)

	var files []GoFile
	for _, name := range slices.Compact(paths) {
		if path.Dir(name) != dir || !IsSource(name) {
			continue
		}
		content, err := d.Read(name)
		if err != nil {
			return nil, err
		}
		if !content.Exists {
			continue
		}
		syntax, err := parser.ParseFile(token.NewFileSet(), name, content.Data, parser.SkipObjectResolution)
		if err != nil {
			return nil, fmt.Errorf("cannot patch code that does not parse: %w", err)
		}
		files = append(files, GoFile{Path: name, Syntax: syntax})
	}
	return files, nil
}

// Reach lists, sorted, what the packages in dirs import, directly or through
// other packages of the draft's module, whose path is given.
func (d *Draft) Reach(module string, dirs ...string) ([]string, error) {
	reached := map[string]bool{}
	for queue := slices.Clone(dirs); len(queue) > 0; queue = queue[1:] {
		files, err := d.Package(queue[0])
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			for _, spec := range file.Syntax.Imports {
				pkg := importPath(spec)
				if dir, inside := strings.CutPrefix(pkg, module+"/"); inside && !reached[pkg] {
					queue = append(queue, dir)
				}
				reached[pkg] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(reached)), nil
}

func importPath(spec *ast.ImportSpec) string { return strings.Trim(spec.Path.Value, "\"`") }

// IsSource reports whether the go command would compile the file at a path into its package.
func IsSource(name string) bool {
	name = path.Base(name)
	return strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") && name[0] != '.' && name[0] != '_'
}
