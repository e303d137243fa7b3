package output

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// Safe returns text that stays on one line and that a terminal only displays:
// control characters, invisible ones and invalid bytes become Go escapes.
func Safe(text string) string { return escape(text, "", goEscape) }

// SafeLines returns a writer that treats each write as [Safe] does, but keeps line breaks and tabs.
func SafeLines(w io.Writer) io.Writer { return safeLines{w} }

type safeLines struct{ w io.Writer }

func (s safeLines) Write(text []byte) (int, error) {
	if _, err := io.WriteString(s.w, escape(string(text), "\n\t", goEscape)); err != nil {
		return 0, err
	}
	return len(text), nil
}

// escapeYAML escapes what the YAML library takes for printable and a terminal obeys or hides.
// Only double-quoted scalars have escapes, so a document that needs one is written again.
func escapeYAML(document []byte) ([]byte, error) {
	if !needsEscapes(string(document)) {
		return document, nil
	}
	var root yaml.Node
	if err := yaml.Unmarshal(document, &root); err != nil {
		return nil, err
	}
	quote(&root)
	var quoted bytes.Buffer
	encoder := yaml.NewEncoder(&quoted)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if err := encoder.Encode(&root); err != nil {
		return nil, err
	}
	return []byte(escape(quoted.String(), "\n", goEscape)), nil
}

func quote(node *yaml.Node) {
	if needsEscapes(node.Value) {
		node.Style = yaml.DoubleQuotedStyle
	}
	for _, child := range node.Content {
		quote(child)
	}
}

func needsEscapes(text string) bool { return escape(text, "\n", goEscape) != text }

// escape replaces each invalid byte, and each character that is neither printable nor in keep.
func escape(text, keep string, replace func(character string) string) string {
	var safe strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if unicode.IsPrint(r) && (r != utf8.RuneError || size > 1) || strings.ContainsRune(keep, r) {
			safe.WriteString(text[:size])
		} else {
			safe.WriteString(replace(text[:size]))
		}
		text = text[size:]
	}
	return safe.String()
}

// goEscape is also YAML's escape of any valid character.
func goEscape(character string) string { return strings.Trim(strconv.Quote(character), `"`) }

func jsonEscape(character string) (escaped string) {
	for _, unit := range utf16.Encode([]rune(character)) {
		escaped += fmt.Sprintf(`\u%04x`, unit)
	}
	return escaped
}
