package main

import (
	"go/ast"
	"go/token"
)

// first returns the first node of type N under root that mentions an
// identifier. If there is none, or root is nil, it reports false.
func first[N ast.Node](root ast.Node, identifier string) (found N, ok bool) {
	if root == nil {
		return found, false
	}
	for node := range ast.Preorder(root) {
		if found, ok = node.(N); ok && mentions(node, identifier) {
			return found, true
		}
	}
	return found, false
}

func mentions(root ast.Node, identifier string) bool {
	for node := range ast.Preorder(root) {
		if ident, ok := node.(*ast.Ident); ok && ident.Name == identifier {
			return true
		}
	}
	return false
}

// body returns the body of the function or method of that name, or nil.
func body(file *ast.File, function string) ast.Node {
	for _, decl := range file.Decls {
		if fn, ok := decl.(*ast.FuncDecl); ok && fn.Name.Name == function && fn.Body != nil {
			return fn.Body
		}
	}
	return nil
}

// within locates the first node of type N in a function that mentions an identifier.
// With no function it searches the file.
func within[N ast.Node](function, identifier string) locator {
	return func(file *ast.File) (token.Pos, token.Pos) {
		root := ast.Node(file)
		if function != "" {
			root = body(file, function)
		}
		node, ok := first[N](root, identifier)
		if !ok {
			return token.NoPos, token.NoPos
		}
		return node.Pos(), node.End()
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
