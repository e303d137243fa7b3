// Package output prints a command's result as a table, JSON or YAML, and keeps
// users' text from acting on the terminal.
package output

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"
)

// Format is the value of the -o flag.
type Format string

// The formats.
const (
	Text Format = "table"
	JSON Format = "json"
	YAML Format = "yaml"
)

// AddFlag registers -o and --output, with Text as the default.
func AddFlag(flags *pflag.FlagSet, format *Format) {
	*format = Text
	flags.VarP(format, "output", "o", "output format: table, json or yaml")
}

// String implements pflag.Value.
func (f *Format) String() string { return string(*f) }

// Type implements pflag.Value.
func (*Format) Type() string { return "format" }

// Set implements pflag.Value.
func (f *Format) Set(name string) error {
	switch format := Format(strings.ToLower(name)); format {
	case Text, JSON, YAML:
		*f = format
		return nil
	default:
		return errors.New("use table, json or yaml")
	}
}

// Result is what a command prints. Its JSON tags also shape its YAML.
type Result interface {
	// Describe lays the result out for people.
	Describe(*Page)
}

// Write prints the result, in one write.
func Write(w io.Writer, format Format, result Result) error {
	text, err := render(format, result)
	if err != nil {
		return fmt.Errorf("encoding the result as %s: %w", format, err)
	}
	_, err = w.Write(text)
	return err
}

func render(format Format, result Result) ([]byte, error) {
	if format != JSON && format != YAML {
		var page Page
		result.Describe(&page)
		return page.text.Bytes(), nil
	}
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(result); err != nil {
		return nil, err
	}
	text := escapeInvisible(encoded.String())
	if format == YAML {
		return yaml.JSONToYAML(text)
	}
	return text, nil
}

// escapeInvisible escapes what encoding/json leaves raw and a terminal obeys,
// such as C1 controls and changes of direction. They occur only inside strings,
// and all are in the basic plane.
func escapeInvisible(encoded string) []byte {
	out := make([]byte, 0, len(encoded))
	for _, r := range encoded {
		if r != '\n' && !unicode.IsPrint(r) && utf16.RuneLen(r) == 1 {
			out = fmt.Appendf(out, `\u%04x`, r)
		} else {
			out = append(out, string(r)...)
		}
	}
	return out
}
