package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const released = `package lib
const Max = 10
var Default int
func Sum(first int, rest ...int) int { return 0 }
func Pick[T any](T) {}
type Point struct { X int; hidden int }
func (p Point) Value() {}
func (p *Point) Pointer() {}
type Shape interface { Area() int }
type Name string
`

func save(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func release(t *testing.T) (module, baseline string) {
	module = t.TempDir()
	baseline = filepath.Join(module, "api.txt")
	save(t, filepath.Join(module, "go.mod"), "module example.com/lib\n\ngo 1.26\n")
	save(t, filepath.Join(module, "lib.go"), released)
	if err := write(module, baseline); err != nil {
		t.Fatal(err)
	}
	return module, baseline
}

func TestCheck(t *testing.T) {
	module, baseline := release(t)
	for _, test := range []struct{ from, to, gone string }{
		{"first int", "renamed int", ""},
		{"hidden int", "Y int", ""},
		{"type Name string", "type Name string; func New() {}", ""},
		{"(p *Point) Pointer", "(p Point) Pointer", ""},

		{"Max = 10", "Max = 11", "const Max untyped int = 10"},
		{"Default int", "Default int64", "var Default int"},
		{"func Sum", "func sum", "func Sum(int, ...int) (int)"},
		{"...int", "[]int", "func Sum(int, ...int) (int)"},
		{"[T any]", "[T comparable]", "func Pick[T any](T)"},
		{"X int;", "", "field Point.X int"},
		{"hidden int", "hidden []int", "type Point is comparable"},
		{"(p Point) Value", "(p *Point) Value", "method (Point) Value()"},
		{"Area() int", "Area() int; Sides() int", "type Shape interface { Area() (int) }"},
		{"Name string", "Name int", "type Name string"},
	} {
		save(t, filepath.Join(module, "lib.go"), strings.Replace(released, test.from, test.to, 1))
		var out strings.Builder
		err := check(module, baseline, &out)
		if test.gone == "" && err != nil || test.gone != "" && (err == nil || !strings.Contains(out.String(), "- lib: "+test.gone+"\n")) {
			t.Errorf("%q to %q: got %v, want %q gone; the output:\n%s", test.from, test.to, err, test.gone, &out)
		}
	}
}

func TestBaselineAsSavedOnWindows(t *testing.T) {
	module, baseline := release(t)
	text, err := os.ReadFile(baseline)
	if err != nil {
		t.Fatal(err)
	}
	save(t, baseline, "\uFEFF"+strings.ReplaceAll(string(text), "\n", " \r\n"))
	if err := check(module, baseline, t.Output()); err != nil {
		t.Error(err)
	}
}

func TestNoVerdictIsNoPass(t *testing.T) {
	for _, test := range []struct{ file, text, want string }{
		{"api.txt", "\n", "is empty"},
		{"lib.go", released + "var Broken missing", "does not build"},
	} {
		module, baseline := release(t)
		save(t, filepath.Join(module, test.file), test.text)
		if err := check(module, baseline, t.Output()); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("with a bad %s: got %v, want %q", test.file, err, test.want)
		}
	}
}
