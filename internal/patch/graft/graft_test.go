package graft

import (
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

func tree(files map[string]string) fstest.MapFS {
	tree := fstest.MapFS{}
	for name, text := range files {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return tree
}

func read(t *testing.T, d *Draft, name string) string {
	t.Helper()
	content, err := d.Read(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(content.Data)
}

func TestEditsTouchNothingElseAndRevert(t *testing.T) {
	const source = "\ufeffpackage p\r\n\r\n// run runs.\r\nfunc (t *T) run(a, b int) (err error) { return t.run(a, b) }\r\n\r\nfunc run() {\r\n\tprint(1)\r\n}\r\n"
	d := NewDraft(tree(map[string]string{"p/p.go": source, "p/p_test.go": "not Go", "p/_old.go": "not Go"}))
	if err := d.Rename(Func{Dir: "p", Receiver: "*T", Name: "run"}, "func(int, int) error"); err != nil {
		t.Fatal(err)
	}
	want := strings.Replace(source, "T) run", "T) stockRun", 1)
	if diff := cmp.Diff(want, read(t, d, "p/p.go")); diff != "" {
		t.Errorf("edited (-want +got):\n%s", diff)
	}
	if err := d.Revert(d.record); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(source, read(t, d, "p/p.go")); diff != "" {
		t.Errorf("reverted (-want +got):\n%s", diff)
	}
}

func TestRefusals(t *testing.T) {
	base := tree(map[string]string{
		"p/a.go": "package p\nfunc Twice() {}\nfunc Generic[T any]() {}\nfunc Taken() {}\nfunc stockTaken() {}\n",
		"p/b.go": "package p\nfunc Twice() {}\n",
	})
	for says, edit := range map[string]func(*Draft) error{
		"in both p/a.go and p/b.go":        func(d *Draft) error { return d.Rename(Func{Dir: "p", Name: "Twice"}, "func()") },
		"generic func(), not func()":       func(d *Draft) error { return d.Rename(Func{Dir: "p", Name: "Generic"}, "func()") },
		"p.stockTaken is already declared": func(d *Draft) error { return d.Rename(Func{Dir: "p", Name: "Taken"}, "func()") },
	} {
		if err := edit(NewDraft(base)); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got the error %v, want %q", err, says)
		}
	}
}

func TestRewrite(t *testing.T) {
	got, _, err := Relocation{Module: "z.dev/m"}.Rewrite("f.go", []byte(strings.ReplaceAll(
		"package p\r\n\r\nimport (\r\n\tb \"OURS/internal/injected/knative/bucket\"\r\n\t\"OURS-other/x\"\r\n\t\"k8s.io/api\"\r\n)\r\n\r\nconst home = \"OURS/compat\"\r\n", "OURS", OurModule)))
	want := strings.ReplaceAll(
		"package p\n\nimport (\n\t\"OURS-other/x\"\n\t\"k8s.io/api\"\n\tb \"z.dev/m/internal/everyshard/knative/bucket\"\n)\n\nconst home = \"OURS/compat\"\n", "OURS", OurModule)
	if diff := cmp.Diff(want, string(got)); diff != "" || err != nil {
		t.Errorf("Rewrite: %v (-want +got):\n%s", err, diff)
	}
}

// FuzzStamp sees that whatever stamp is accepted can be undone, and only inside its tree.
func FuzzStamp(f *testing.F) {
	f.Add(`{"format":1,"renamed":[{"dir":"p","name":"f"}],"added":{"x":""}}`)
	f.Add(`{"format":1,"added":{"../outside":""}}`)
	f.Add(`{"format":1,"renamed":[{"dir":"p"}]}`)
	f.Fuzz(func(t *testing.T, stamp string) {
		d, err := Unpatched(tree(map[string]string{StampFile: stamp, "p/p.go": "package p\nfunc stockF() {}\n"}))
		if err != nil {
			t.Skip()
		}
		for name := range d.pending {
			if !fs.ValidPath(name) {
				t.Errorf("undoing would change %q", name)
			}
		}
	})
}
