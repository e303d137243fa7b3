package planclusters

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"
)

const nullTag = "!!null"

// object is a YAML mapping. Its errors name a field and never its value, which
// the library's own do, so only structure is left to the library to decode.
type object struct {
	path   string // From the manifest's root, with a trailing dot; empty at the root.
	fields map[string]yaml.Node
	// problem keeps the first error of a manifest, so that its fields can be read in a row.
	problem *error
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isAbsent(node *yaml.Node) bool { return node.IsZero() || node.ShortTag() == nullTag }

func newObject(node *yaml.Node, path string, problem *error) object {
	o := object{path: path, problem: problem}
	if err := node.Decode(&o.fields); err != nil {
		o.fail(errors.New(keyProblem(node, path)))
	}
	return o
}

func keyProblem(node *yaml.Node, path string) string {
	seen := make(map[string]bool)
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0]
		if key.Kind == yaml.ScalarNode && seen[key.Value] {
			return fmt.Sprintf(`the key %.60q is repeated: remove one, or put "---" between two objects`, path+key.Value)
		}
		seen[key.Value] = true
	}
	return fmt.Sprintf("a key or a merge under %q is not plain YAML: if this is a template, render it first", "."+path)
}

func (o object) fail(err error) {
	if *o.problem == nil {
		*o.problem = err
	}
}

// get returns a field, or nil if it is absent or of another kind.
func (o object) get(key string, kind yaml.Kind, kindName string) *yaml.Node {
	field := o.fields[key]
	node := resolve(&field)
	if isAbsent(node) {
		return nil
	}
	if node.Kind != kind {
		o.fail(fmt.Errorf("%.80q must be %s", o.path+key, kindName))
		return nil
	}
	return node
}

// text returns a scalar as it is written, so that an unquoted number is as good as a quoted one.
func (o object) text(key string) string {
	if node := o.get(key, yaml.ScalarNode, "a string"); node != nil {
		return node.Value
	}
	return ""
}

func (o object) object(key string) object {
	if node := o.get(key, yaml.MappingNode, "a mapping"); node != nil {
		return newObject(node, o.path+key+".", o.problem)
	}
	return object{problem: o.problem}
}

func (o object) list(key string) []*yaml.Node {
	if node := o.get(key, yaml.SequenceNode, "a list"); node != nil {
		return node.Content
	}
	return nil
}

func (o object) keys() []string { return slices.Sorted(maps.Keys(o.fields)) }
