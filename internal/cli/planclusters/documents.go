package planclusters

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"runtime"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxInput is the largest file that is read, in bytes. What its YAML aliases stand for has the same limit.
const MaxInput = 256 << 20

// readText returns the input as UTF-8.
func readText(r io.Reader, limit int64) ([]byte, error) {
	limited := &io.LimitedReader{R: r, N: limit + 1}
	text, err := io.ReadAll(transform.NewReader(limited, unicode.BOMOverride(unicode.UTF8.NewDecoder())))
	if limited.N == 0 {
		return nil, fmt.Errorf("the file is larger than the limit of %d MiB: split it and repeat -f, or leave out the Applications' status", limit>>20)
	}
	// Reading held the text twice over. A collection that saw both would let the heap grow to four times its size.
	if len(text) > 8<<20 {
		runtime.GC()
	}
	return text, err
}

// documents yields the root of each document, which is nil for an empty one, and stops after an error.
func documents(text []byte) iter.Seq2[*value, error] {
	return func(yield func(*value, error) bool) {
		// The YAML library reads neither JSON's surrogate pairs nor its streams of bare values, and needs far more memory.
		if roots, isJSON := jsonDocuments(text); isJSON {
			for _, root := range roots {
				if !yield(root, nil) {
					return
				}
			}
			return
		}
		decoder, aliases := yaml.NewDecoder(bytes.NewReader(text)), aliasMeter{sizes: make(map[*yaml.Node]int)}
		for {
			root, err := yamlDocument(decoder, &aliases)
			if errors.Is(err, io.EOF) || !yield(root, err) || err != nil {
				return
			}
		}
	}
}

func jsonDocuments(text []byte) (roots []*value, isJSON bool) {
	// A Decoder would copy the whole of one large List.
	var root *value
	if json.Unmarshal(text, &root) == nil {
		return []*value{root}, true
	}
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		var document *json.RawMessage
		switch err := decoder.Decode(&document); {
		case err != nil:
			return roots, errors.Is(err, io.EOF)
		case document == nil:
			roots = append(roots, nil)
		default:
			roots = append(roots, &value{json: *document})
		}
	}
}

// anchorName is the only part of a syntax error that quotes the input. It may be an unquoted password that starts with "*".
var anchorName = regexp.MustCompile(`anchor '.*'`)

func yamlDocument(decoder *yaml.Decoder, aliases *aliasMeter) (root *value, err error) {
	if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
		return nil, err
	} else if err != nil {
		return nil, errors.New("not valid YAML or JSON: " + anchorName.ReplaceAllString(strings.TrimPrefix(err.Error(), "yaml: "), "anchor"))
	}
	if root != nil {
		_, err = aliases.measure(root.yaml)
	}
	return root, err
}
