package output

import (
	"encoding/json"
	"io"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"
)

type names struct {
	Names []string `json:"names"`
}

func (n names) Describe(page *Page) {
	page.Gap()
	var rows [][]string
	for _, name := range n.Names {
		rows = append(rows, []string{name, "yes"})
	}
	page.Table([]string{"NAME", "READY"}, rows)
	page.Gap()
	page.Gap()
	page.Linef("first: %s", n.Names[0])
}

func written(t *testing.T, format Format, result Result) string {
	t.Helper()
	var out strings.Builder
	if err := Write(&out, format, result); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestTable(t *testing.T) {
	got := written(t, Text, names{[]string{"a\tb\n", "", "zürich"}})
	want := `NAME     READY
a\tb\n   yes
-        yes
zürich   yes

first: a\tb\n
`
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestSafe(t *testing.T) {
	for text, want := range map[string]string{
		`plain "東京" \ 🙂`:    `plain "東京" \ 🙂`,
		"\x1b[2J\r":         `\x1b[2J\r`,
		"\u009b\u202e\x7f":  `\u009b\u202e\x7f`,
		"bad\xff, ok\ufffd": "bad\\xff, ok\ufffd",
	} {
		if got := Safe(text); got != want {
			t.Errorf("Safe(%q) = %q, want %q", text, got, want)
		}
	}
}

func FuzzTextSurvivesEncoding(f *testing.F) {
	for _, text := range []string{
		"no", "1e3", "a: b\n- c", "\x1b[2J", "\u009b\x7f\u0085", "a&b<", "🙂\U000e0041", "", "a\u202eb", "a\u200b\n\tb\n", `\` + "\u2066'", "\ufeff\u00a0\u2028",
		strings.Repeat("a long line that YAML folds \u202e", 9),
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want := names{[]string{strings.ToValidUTF8(text, "?"), "yes", "10", "\u202e"}}
		for format, decode := range map[Format]func([]byte, *names) error{
			Text: nil,
			JSON: func(text []byte, into *names) error { return json.Unmarshal(text, into) },
			YAML: func(text []byte, into *names) error { return yaml.UnmarshalStrict(text, into) },
		} {
			text := written(t, format, want)
			if strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
				t.Errorf("%s has a raw character that is not printable: %q", format, text)
			}
			if decode == nil {
				continue
			}
			var got names
			if err := decode([]byte(text), &got); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%s: %s", format, diff)
			}
		}
	})
}

func TestFlag(t *testing.T) {
	var format Format
	flags := pflag.NewFlagSet("test", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	AddFlag(flags, &format)
	if format != Text {
		t.Errorf("default = %q", format)
	}
	if err := flags.Parse([]string{"-oJSON"}); err != nil || format != JSON {
		t.Errorf("-oJSON gives %q, %v", format, err)
	}
	if err := flags.Parse([]string{"-o", "xml"}); err == nil || !strings.Contains(err.Error(), "table, json or yaml") {
		t.Errorf("-o xml gives %v", err)
	}
}
