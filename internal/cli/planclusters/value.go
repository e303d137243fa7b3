package planclusters

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	kubejson "sigs.k8s.io/json"
)

// value is a part of a document that is decoded once its type is known, so that
// an object of another kind may hold anything there. A nil one is null or absent.
type value struct {
	json []byte
	yaml *yaml.Node
	// items is set in a List whose items were cut out of its text.
	items iter.Seq2[*value, error]
}

// UnmarshalJSON keeps data without a copy: it is part of the file's text, which nothing writes to.
func (v *value) UnmarshalJSON(data []byte) error { v.json = data; return nil }

func (v *value) UnmarshalYAML(node *yaml.Node) error { v.yaml = node; return nil }

func (v *value) isList() bool {
	return v.yaml != nil && v.yaml.Kind == yaml.SequenceNode || v.yaml == nil && v.json[0] == '['
}

func (v *value) isMapping() bool {
	return v.yaml != nil && v.yaml.Kind == yaml.MappingNode || v.yaml == nil && v.json[0] == '{'
}

// decode returns v as a T. An error names the field, which is empty for a whole object, and quotes no value.
func decode[T any](v *value, field string) (decoded T, err error) {
	switch {
	case v == nil:
	case v.yaml != nil:
		err = explainYAML(v.yaml.Decode(&decoded))
	default:
		err = explainJSON(kubejson.UnmarshalStrict(v.json, &decoded, kubejson.DisallowDuplicateFields))
	}
	if err != nil && field != "" {
		err = fmt.Errorf("%.80q: %w", field, err)
	}
	return decoded, err
}

// text is a scalar as it is written, so that an unquoted number is as good as a quoted one.
type text string

var errEncrypted = errors.New("the value is encrypted with sops: decrypt it and pipe it in, as in: sops --decrypt FILE | everyshard plan clusters -f - --replicas N")

func (t *text) set(scalar string) error {
	if strings.HasPrefix(scalar, "ENC[AES256_GCM,") {
		return errEncrypted
	}
	*t = text(scalar)
	return nil
}

func (t *text) UnmarshalJSON(data []byte) error {
	var scalar string
	if !strings.ContainsRune(`"{[n`, rune(data[0])) {
		scalar = string(data) // A number or a boolean.
	} else if err := json.Unmarshal(data, &scalar); err != nil {
		return err
	}
	return t.set(scalar)
}

func (t *text) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.ScalarNode {
		return node.Decode(new(string)) // For its error.
	}
	return t.set(node.Value)
}

func explainJSON(repeated []error, err error) error {
	var mismatch *json.UnmarshalTypeError
	switch {
	case errors.As(err, &mismatch):
		return fmt.Errorf("%s must be %s", cmp.Or(mismatch.Field, "it"), shape(mismatch.Type.String()))
	case err == nil && len(repeated) > 0:
		return fmt.Errorf("%w: remove one", repeated[0])
	}
	return err
}

// The YAML library's errors are only text, and most of them quote the start of a value.
var (
	yamlMismatch = regexp.MustCompile(`(?s)^(line \d+): cannot unmarshal .* into (string|\[\]|map|struct|planclusters)`)
	yamlRepeat   = regexp.MustCompile(`^(line \d+): mapping key .* already defined at (line \d+)$`)
)

func explainYAML(err error) error {
	if err == nil || errors.Is(err, errEncrypted) {
		return err
	}
	if problems := new(yaml.TypeError); errors.As(err, &problems) {
		if found := yamlMismatch.FindStringSubmatch(problems.Errors[0]); found != nil {
			return fmt.Errorf("%s: expected %s; if this is a template, render it first", found[1], shape(found[2]))
		}
		if found := yamlRepeat.FindStringSubmatch(problems.Errors[0]); found != nil {
			return fmt.Errorf(`%s repeats the key of %s: remove one, or put "---" between two objects`, found[1], found[2])
		}
	}
	return errors.New("a key, a tag or a merge is not plain YAML: if this is a template, render it first")
}

// shape puts the name of a Go type into the words of YAML.
func shape(goType string) string {
	switch {
	case goType == "string":
		return "a string"
	case strings.HasPrefix(goType, "[]"):
		return "a list"
	}
	return "a mapping"
}
