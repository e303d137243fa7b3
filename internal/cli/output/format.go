// Package output prints a command's result as a table, JSON or YAML, and keeps
// users' text from acting on the terminal.
package output

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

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
	switch format {
	case JSON:
		return MarshalJSON(result)
	case YAML:
		return MarshalYAML(result)
	}
	var page Page
	result.Describe(&page)
	return page.text.Bytes(), nil
}

// MarshalJSON returns indented JSON that a terminal only displays.
func MarshalJSON(value any) ([]byte, error) { return marshal(value, jsonEscape) }

// MarshalYAML returns the same as one YAML document.
func MarshalYAML(value any) ([]byte, error) {
	// JSONToYAML reads its input as YAML, which has no surrogate pairs.
	document, err := marshal(value, goEscape)
	if err == nil {
		document, err = yaml.JSONToYAML(document)
	}
	if err != nil {
		return nil, err
	}
	return escapeYAML(document)
}

// marshal also escapes what encoding/json leaves raw, such as C1 controls and
// changes of direction. They occur only inside strings.
func marshal(value any, replace func(string) string) ([]byte, error) {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	return []byte(escape(encoded.String(), "\n", replace)), nil
}
