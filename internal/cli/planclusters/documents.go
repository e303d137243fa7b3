package planclusters

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"runtime"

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
	// The YAML library reads neither JSON's surrogate pairs nor its streams of bare values, and needs far more memory.
	if roots, isJSON := jsonDocuments(text); isJSON {
		return each(roots)
	}
	return yamlDocuments(text, longList)
}

func each(values []*value) iter.Seq2[*value, error] {
	return func(yield func(*value, error) bool) {
		for _, v := range values {
			if !yield(v, nil) {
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
