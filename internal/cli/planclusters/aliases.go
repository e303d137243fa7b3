package planclusters

import (
	"fmt"

	"go.yaml.in/yaml/v3"
)

// aliasMeter adds up what a file's aliases stand for, without expanding them.
// The library has such a limit too, but it holds within one call, and values are decoded one by one.
type aliasMeter struct {
	sizes map[*yaml.Node]int // Of each anchored node that has been measured to its end.
	total int
}

func (m *aliasMeter) measure(node *yaml.Node) (int, error) {
	if node.Kind == yaml.AliasNode {
		size, complete := m.sizes[node.Alias]
		if !complete {
			return 0, fmt.Errorf("line %d: a YAML alias refers to a value that contains it: write the value out", node.Line)
		}
		if m.total += size; m.total > MaxInput {
			return 0, fmt.Errorf("line %d: YAML aliases expand beyond the limit of %d MiB: write the values out", node.Line, MaxInput>>20)
		}
		return size, nil
	}
	const nodeOverhead = 32
	size := nodeOverhead + len(node.Value)
	for _, child := range node.Content {
		childSize, err := m.measure(child)
		if err != nil {
			return 0, err
		}
		size += childSize
	}
	if node.Anchor != "" {
		m.sizes[node] = size
	}
	return size, nil
}
