package planclusters

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxInput is the largest file that is read, in bytes. What its YAML aliases stand for has the same limit.
const MaxInput = 256 << 20

// readText returns the input as UTF-8.
func readText(r io.Reader, limit int) ([]byte, error) {
	raw, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if err != nil {
		return nil, err
	}
	if len(raw) > limit {
		return nil, fmt.Errorf("larger than the limit of %d MiB: split it and repeat -f, or leave out the Applications' status", limit>>20)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), raw)
	return text, err
}

// documents yields the root of each document, and stops after an error.
func documents(text []byte) iter.Seq2[*yaml.Node, error] {
	next := yamlDocuments(text)
	if isJSON(text) {
		// YAML has neither JSON's surrogate pairs nor its streams of bare values.
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		next = func() (*yaml.Node, error) { return jsonNode(decoder) }
	}
	return func(yield func(*yaml.Node, error) bool) {
		for {
			root, err := next()
			if errors.Is(err, io.EOF) || !yield(root, err) || err != nil {
				return
			}
		}
	}
}

func yamlDocuments(text []byte) func() (*yaml.Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	aliases := aliasMeter{sizes: make(map[*yaml.Node]int)}
	return func() (*yaml.Node, error) {
		var document yaml.Node
		if err := decoder.Decode(&document); err != nil {
			return nil, syntaxError(err)
		}
		if _, err := aliases.measure(&document); err != nil {
			return nil, err
		}
		return document.Content[0], nil
	}
}

// anchorName is the only part of a syntax error that quotes the input. It may be an unquoted password that starts with "*".
var anchorName = regexp.MustCompile(`anchor '.*'`)

func syntaxError(err error) error {
	if errors.Is(err, io.EOF) {
		return err
	}
	problem := anchorName.ReplaceAllString(strings.TrimPrefix(err.Error(), "yaml: "), "anchor")
	return fmt.Errorf("not valid YAML or JSON: %s", problem)
}

// aliasMeter adds up what a file's aliases stand for, without expanding them.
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

// isJSON reports whether the text is a series of JSON values. It also bounds their depth.
func isJSON(text []byte) bool {
	decoder := json.NewDecoder(bytes.NewReader(text))
	for {
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
}

// jsonNode reads the next value of valid JSON as YAML would.
func jsonNode(decoder *json.Decoder) (*yaml.Node, error) {
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	opening, nested := token.(json.Delim)
	switch {
	case token == nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: nullTag}, nil
	case !nested:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: fmt.Sprint(token)}, nil
	}
	node := &yaml.Node{Kind: yaml.MappingNode}
	if opening == '[' {
		node.Kind = yaml.SequenceNode
	}
	for decoder.More() {
		child, err := jsonNode(decoder)
		if err != nil {
			return nil, err
		}
		node.Content = append(node.Content, child)
	}
	_, err = decoder.Token()
	return node, err
}
