package main

import (
	"go/ast"
	"go/token"
)

func mentions(root ast.Node, identifier string) bool {
	for node := range ast.Preorder(root) {
		if ident, ok := node.(*ast.Ident); ok && ident.Name == identifier {
			return true
		}
	}
	return false
}

// function returns the function or method of that name, or nil.
func function(file *ast.File, name string) *ast.FuncDecl {
	for _, decl := range file.Decls {
		if fn, ok := decl.(*ast.FuncDecl); ok && fn.Name.Name == name && fn.Body != nil {
			return fn
		}
	}
	return nil
}

// within locates the first node of type N that mentions an identifier, in the
// body of the named function or, with no name, in the file.
func within[N ast.Node](name, identifier string) locator {
	return func(file *ast.File) (token.Pos, token.Pos) {
		root := ast.Node(file)
		if fn := function(file, name); fn != nil {
			root = fn.Body
		} else if name != "" {
			return token.NoPos, token.NoPos
		}
		for node := range ast.Preorder(root) {
			if _, ok := node.(N); ok && mentions(node, identifier) {
				return node.Pos(), node.End()
			}
		}
		return token.NoPos, token.NoPos
	}
}

func (l locator) before(file *ast.File) (token.Pos, token.Pos) {
	start, _ := l(file)
	return start, start
}

func (l locator) after(file *ast.File) (token.Pos, token.Pos) {
	_, end := l(file)
	return end, end
}

// declared returns the first name that a declaration gives, or "".
func declared(decl ast.Decl) string {
	for node := range ast.Preorder(decl) {
		switch node := node.(type) {
		case *ast.FuncDecl:
			return node.Name.Name
		case *ast.TypeSpec:
			return node.Name.Name
		case *ast.ValueSpec:
			return node.Names[0].Name
		}
	}
	return ""
}

// commentOf locates a function's comment, if it has one, and its name, with the keyword and the receiver between them.
func commentOf(name string) locator {
	return func(file *ast.File) (token.Pos, token.Pos) {
		switch fn := function(file, name); {
		case fn == nil:
			return token.NoPos, token.NoPos
		case fn.Doc == nil:
			return fn.Pos(), fn.Name.End()
		default:
			return fn.Doc.Pos(), fn.Name.End()
		}
	}
}

func lastImport(file *ast.File) (token.Pos, token.Pos) {
	if len(file.Imports) == 0 {
		return token.NoPos, token.NoPos
	}
	last := file.Imports[len(file.Imports)-1]
	return last.Pos(), last.End()
}
