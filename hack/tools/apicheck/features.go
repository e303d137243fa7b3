package main

import (
	"errors"
	"fmt"
	"go/types"
	"path"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

// features lists the public API of the module in dir, sorted.
func features(dir string) ([]string, error) {
	loaded, err := packages.Load(&packages.Config{Dir: dir, Mode: packages.NeedName | packages.NeedTypes | packages.NeedModule}, "./...")
	if err != nil {
		return nil, err
	}
	var lines []string
	for _, pkg := range loaded {
		if len(pkg.Errors) > 0 {
			return nil, fmt.Errorf("%s does not build: %w", pkg.PkgPath, pkg.Errors[0])
		}
		// The simulation is a test, though not under internal.
		if pkg.Name == "main" || strings.Contains(pkg.PkgPath, "/test/simulation/") || slices.Contains(strings.Split(pkg.PkgPath, "/"), "internal") {
			continue
		}
		// Our own packages go by their path from the module's last element.
		short := func(p *types.Package) string { return strings.TrimPrefix(p.Path(), path.Dir(pkg.Module.Path)+"/") }
		d := describer{func(p *types.Package) string {
			if p == pkg.Types {
				return ""
			}
			return short(p)
		}}
		for _, name := range pkg.Types.Scope().Names() {
			if object := pkg.Types.Scope().Lookup(name); object.Exported() {
				for _, line := range d.object(object) {
					lines = append(lines, fmt.Sprintf("%s: %s", short(pkg.Types), line))
				}
			}
		}
	}
	if len(lines) == 0 {
		return nil, errors.New("found no public API: run this at the root of the module")
	}
	slices.Sort(lines)
	return lines, nil
}

type describer struct{ qualifier types.Qualifier }

func (d describer) object(object types.Object) []string {
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("const %s %s = %s", object.Name(), d.typ(object.Type()), object.Val().ExactString())}
	case *types.Func:
		return []string{"func " + object.Name() + d.signature(object.Signature())}
	case *types.TypeName:
		return d.declaration(object)
	}
	return []string{fmt.Sprintf("var %s %s", object.Name(), d.typ(object.Type()))}
}

func (d describer) declaration(name *types.TypeName) (lines []string) {
	t := name.Type()
	head := "type " + d.typ(t)
	if name.IsAlias() {
		lines = append(lines, head+" = "+d.typ(types.Unalias(t)))
	}
	if types.Comparable(t) {
		lines = append(lines, head+" is comparable")
	}
	switch underlying := t.Underlying().(type) {
	case *types.Struct:
		lines = append(lines, head+" struct")
		for field := range underlying.Fields() {
			if !field.Exported() {
				continue
			}
			line := fmt.Sprintf("field %s.%s %s", name.Name(), field.Name(), d.typ(field.Type()))
			if lines = append(lines, line); field.Embedded() {
				lines = append(lines, line+" is embedded")
			}
		}
	case *types.Interface:
		// All on one line: another method breaks those who implement it.
		var methods []string
		for method := range underlying.Methods() {
			methods = append(methods, method.Name()+d.signature(method.Signature()))
		}
		return append(lines, fmt.Sprintf("%s interface { %s }", head, strings.Join(methods, "; ")))
	default:
		lines = append(lines, head+" "+d.typ(underlying))
	}
	// A value's method is also its pointer's, so a receiver may become a value and not the reverse.
	for prefix, receiver := range map[string]types.Type{"": t, "*": types.NewPointer(t)} {
		for method := range types.NewMethodSet(receiver).Methods() {
			if method.Obj().Exported() {
				lines = append(lines, fmt.Sprintf("method (%s%s) %s%s", prefix, name.Name(), method.Obj().Name(), d.signature(method.Type().(*types.Signature))))
			}
		}
	}
	return lines
}

func (d describer) typ(t types.Type) string {
	if signature, ok := t.(*types.Signature); ok {
		return "func" + d.signature(signature)
	}
	return types.TypeString(t, d.qualifier)
}

// signature leaves out the names of parameters and results, on which no caller depends.
func (d describer) signature(s *types.Signature) string {
	var text strings.Builder
	for param := range s.TypeParams().TypeParams() {
		fmt.Fprintf(&text, "[%s %s]", param, d.typ(param.Constraint()))
	}
	params := d.tuple(s.Params())
	if s.Variadic() {
		params[len(params)-1] = "..." + strings.TrimPrefix(params[len(params)-1], "[]")
	}
	fmt.Fprintf(&text, "(%s)", strings.Join(params, ", "))
	if results := d.tuple(s.Results()); len(results) > 0 {
		fmt.Fprintf(&text, " (%s)", strings.Join(results, ", "))
	}
	return text.String()
}

func (d describer) tuple(tuple *types.Tuple) (list []string) {
	for v := range tuple.Variables() {
		list = append(list, d.typ(v.Type()))
	}
	return list
}
