package planclusters

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The YAML library builds a tree of a whole document, which takes over twenty times the size of the text.
// So the items of a long List are cut out and parsed one at a time, and whatever is still too large is refused.
const (
	// longList is the size in bytes from which the items of a List are cut out.
	longList = 1 << 20
	// maxNodes keeps one tree to about 500 MB.
	maxNodes = 2_000_000
)

var errTooLarge = errors.New("it is not valid JSON, and as YAML one document would take too much memory: give JSON, as kubectl get -o json prints it")

// yamlDocuments is [documents] for YAML. It cuts out the lists of at least long bytes.
func yamlDocuments(text []byte, long int) iter.Seq2[*value, error] {
	return func(yield func(*value, error) bool) {
		var rest []io.Reader
		lists, line := map[int]cutList{}, 0
		for document := range splitBefore(text, startsDocument) {
			head, items, tail := cutItems(document, long)
			if tooLarge(head, tail) {
				yield(nil, fmt.Errorf("line %d: %w", line+1, errTooLarge))
				return
			}
			if len(items) > 0 {
				after := line + countLines(head)
				lists[after] = cutList{items, after}
			}
			// Blank lines stand in for the items, so that the later lines keep their numbers.
			rest = append(rest, bytes.NewReader(head), strings.NewReader(strings.Repeat("\n", countLines(items))), bytes.NewReader(tail))
			line += countLines(document)
		}

		parser := newYAMLParser(io.MultiReader(rest...), &aliasMeter{sizes: make(map[*yaml.Node]int)})
		for {
			root, err := parser.next(0)
			if root != nil {
				for _, key := range root.yaml.Content {
					if list, ok := lists[key.Line]; ok {
						root.items = list.parse(parser.aliases)
					}
				}
			}
			if errors.Is(err, io.EOF) || !yield(root, err) || err != nil {
				return
			}
		}
	}
}

func countLines(text []byte) int { return bytes.Count(text, []byte("\n")) }

// tooLarge goes by the punctuation that can begin a node or two, wherever it stands.
func tooLarge(parts ...[]byte) bool {
	nodes := 0
	for _, part := range parts {
		count := func(marks ...string) (sum int) {
			for _, mark := range marks {
				sum += bytes.Count(part, []byte(mark))
			}
			return sum
		}
		nodes += 2*count(":", ",", "?", "{") + count("[", "- ", "-\n", "-\r")
	}
	return nodes > maxNodes
}

// splitBefore yields pieces of text, and begins a new one at each line that passes the test.
func splitBefore(text []byte, test func(line []byte) bool) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		start, end := 0, 0
		for line := range bytes.Lines(text) {
			if end > start && test(line) {
				if !yield(text[start:end]) {
					return
				}
				start = end
			}
			end += len(line)
		}
		yield(text[start:])
	}
}

// startsWith reports whether a line begins with an indicator, which white space must follow.
func startsWith(line []byte, indicator string) bool {
	rest, found := bytes.CutPrefix(line, []byte(indicator))
	return found && (len(rest) == 0 || strings.IndexByte(" \t\r\n", rest[0]) >= 0)
}

func startsDocument(line []byte) bool { return startsWith(line, "---") }

// itemsKey matches the key of a List in block style, and then all up to the dash of its first item.
var itemsKey = regexp.MustCompile(`(?m)^(items:(?:[ \t]+#.*)?[ \t\r]*\n)(?:[ \t\r]*(?:#.*)?\n)* *-\s`)

// cutItems divides a document round the items of its List. If it has no such list of at least long bytes, all is in head.
func cutItems(document []byte, long int) (head, items, tail []byte) {
	if len(document) < long {
		return document, nil, nil
	}
	found := itemsKey.FindSubmatchIndex(document)
	if found == nil {
		return document, nil, nil
	}
	start, end := found[3], found[3]
	for line := range bytes.Lines(document[start:]) {
		if strings.IndexByte(" \t\r\n#", line[0]) < 0 && !startsWith(line, "-") {
			break
		}
		end += len(line)
	}
	// The items get a parser of their own, so they can share no anchor with the rest.
	if head, tail = document[:start], document[end:]; end-start < long || anchorOrAlias.Match(head) || anchorOrAlias.Match(tail) {
		return document, nil, nil
	}
	return head, document[start:end], tail
}

var anchorOrAlias = regexp.MustCompile(`[&*][\w-]`)

// cutList is the text of a List's items, and the number of the line before them.
type cutList struct {
	text  []byte
	after int
}

// parse yields each item, and stops after an error. One parser reads them all, each as a document, so that they share their anchors.
func (l cutList) parse(aliases *aliasMeter) iter.Seq2[*value, error] {
	return func(yield func(*value, error) bool) {
		var stream []io.Reader
		dash := firstDash.FindSubmatch(l.text)[1]
		for item := range splitBefore(l.text, func(line []byte) bool { return startsWith(line, string(dash)) }) {
			if tooLarge(item) {
				yield(nil, errTooLarge)
				return
			}
			stream = append(stream, strings.NewReader("---\n"), bytes.NewReader(item))
		}
		parser := newYAMLParser(io.MultiReader(stream...), aliases)
		for markers := 1; ; markers++ {
			list, err := parser.next(l.after - markers)
			if errors.Is(err, io.EOF) {
				return
			}
			var items []*value
			if err == nil {
				items, err = decode[[]*value](list, "items")
			}
			if err != nil {
				yield(nil, err)
				return
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
		}
	}
}

var firstDash = regexp.MustCompile(`(?m)^( *-)\s`)

type yamlParser struct {
	decoder *yaml.Decoder
	aliases *aliasMeter
}

func newYAMLParser(r io.Reader, aliases *aliasMeter) yamlParser {
	return yamlParser{yaml.NewDecoder(r), aliases}
}

var (
	// anchorName is the only part of a syntax error that quotes the input. It may be an unquoted password that starts with "*".
	anchorName = regexp.MustCompile(`anchor '.*'`)
	lineNumber = regexp.MustCompile(`^line \d+`)
)

// next parses a document. Adding shift to the number of a line in the stream gives its number in the file.
func (p yamlParser) next(shift int) (root *value, err error) {
	if err := p.decoder.Decode(&root); errors.Is(err, io.EOF) {
		return nil, err
	} else if err != nil {
		problem := lineNumber.ReplaceAllStringFunc(strings.TrimPrefix(err.Error(), "yaml: "), func(place string) string {
			line, _ := strconv.Atoi(strings.TrimPrefix(place, "line "))
			return fmt.Sprint("line ", line+shift)
		})
		return nil, errors.New("not valid YAML or JSON: " + anchorName.ReplaceAllString(problem, "anchor"))
	}
	if root == nil {
		return nil, nil
	}
	shiftLines(root.yaml, shift)
	_, err = p.aliases.measure(root.yaml)
	return root, err
}

func shiftLines(node *yaml.Node, shift int) {
	node.Line += shift
	for _, child := range node.Content {
		shiftLines(child, shift)
	}
}
