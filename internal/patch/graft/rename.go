package graft

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"
)

// Func identifies a function or method.
type Func struct {
	// Dir is the directory of its package.
	Dir string `json:"dir"`
	// Receiver is the receiver's type, such as "*Impl", and empty for a function.
	Receiver string `json:"receiver,omitempty"`
	Name     string `json:"name"`
}

func (f Func) String() string {
	if f.Receiver == "" {
		return f.Dir + "." + f.Name
	}
	return fmt.Sprintf("%s.(%s).%s", f.Dir, f.Receiver, f.Name)
}

// stock returns what f is called once it has made way for a wrapper.
func (f Func) stock() Func {
	f.Name = "stock" + strings.ToUpper(f.Name[:1]) + f.Name[1:]
	return f
}

// Rename puts "stock" before the name of a declaration, so that Run or run
// becomes stockRun, and leaves its callers alone. The declaration must have
// the given signature, in the form that [Draft.Signature] returns.
func (d *Draft) Rename(f Func, signature string) error {
	found, err := d.Signature(f)
	if err != nil {
		return err
	}
	if found != signature {
		return fmt.Errorf("%s has the signature %s, not %s: %w", f, found, signature, ErrUnsupported)
	}
	if _, _, err := d.find(f.stock()); err == nil {
		return fmt.Errorf("%s is already declared, and no stamp says that everyshard did it; restore the original file", f.stock())
	}
	d.record.Renamed = append(d.record.Renamed, f)
	return d.rename(f, f.stock().Name)
}

func (d *Draft) rename(f Func, to string) error {
	file, decl, err := d.find(f)
	if err != nil {
		return err
	}
	content, err := d.Read(file.Path)
	if err != nil {
		return err
	}
	at := int(decl.Name.Pos() - file.Syntax.FileStart)
	content.Data = slices.Concat(content.Data[:at], []byte(to), content.Data[at+len(f.Name):])
	d.pending[file.Path] = content
	return nil
}

// Signature returns the type of f without the names of its parameters and
// results, such as "func(context.Context, int) (bool, error)".
func (d *Draft) Signature(f Func) (string, error) {
	_, decl, err := d.find(f)
	if err != nil {
		return "", err
	}
	signature := types.ExprString(&ast.FuncType{Params: unnamed(decl.Type.Params), Results: unnamed(decl.Type.Results)})
	if decl.Type.TypeParams != nil {
		signature = "generic " + signature
	}
	return signature, nil
}

func unnamed(fields *ast.FieldList) *ast.FieldList {
	var bare ast.FieldList
	if fields != nil {
		for _, field := range fields.List {
			for range max(1, len(field.Names)) {
				bare.List = append(bare.List, &ast.Field{Type: field.Type})
			}
		}
	}
	return &bare
}

func (d *Draft) find(f Func) (GoFile, *ast.FuncDecl, error) {
	files, err := d.Package(f.Dir)
	if err != nil {
		return GoFile{}, nil, err
	}
	var (
		in    GoFile
		found *ast.FuncDecl
	)
	for _, file := range files {
		for _, decl := range file.Syntax.Decls {
			fn, ok := decl.(*ast.FuncDecl)
			if !ok || fn.Name.Name != f.Name || receiver(fn) != f.Receiver {
				continue
			}
			if found != nil {
				return GoFile{}, nil, fmt.Errorf("%s is declared in both %s and %s: %w", f, in.Path, file.Path, ErrUnsupported)
			}
			in, found = file, fn
		}
	}
	if found == nil {
		return GoFile{}, nil, fmt.Errorf("%s is not declared: %w", f, ErrUnsupported)
	}
	return in, found, nil
}

func receiver(fn *ast.FuncDecl) string {
	if fn.Recv.NumFields() == 0 {
		return ""
	}
	return types.ExprString(fn.Recv.List[0].Type)
}
