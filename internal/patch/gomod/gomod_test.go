package gomod

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const (
	pkg     = "knative.dev/pkg"
	copyDir = "/repo/my copy"
	head    = "module m\n\nrequire knative.dev/pkg v0.1.0"
	ours    = `replace knative.dev/pkg => "./my copy"`
)

func parse(text string) (*Manifest, error) {
	return ParseMod("/repo/go.mod", []byte(text))
}

var redirections = map[string]string{
	head + "\n":   head + "\n\n" + ours + "\n",
	head:          head + "\n\n" + ours,
	head + "\n\n": head + "\n\n\n" + ours + "\n",
	head + "\nreplace (\n\tknative.dev/pkg   =>\t../fork // why\n\ta => ../a\n)\n": head +
		"\nreplace (\n\tknative.dev/pkg   =>\t\"./my copy\" // everyshard: was ../fork // why\n\ta => ../a\n)\n",
	head + "\nreplace knative.dev/pkg v0.1.0 => a.b/c v1.0.0\n": head +
		"\nreplace knative.dev/pkg v0.1.0 => \"./my copy\" // everyshard: was a.b/c v1.0.0\n\n" + ours + "\n",
}

func edit(t *testing.T, text string, by func(*Manifest, string, string) (*Manifest, error)) string {
	t.Helper()
	m, err := parse(text)
	if err == nil {
		m, err = by(m, pkg, copyDir)
	}
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return string(m.Data)
}

func TestRedirect(t *testing.T) {
	for _, ending := range []string{"\n", "\r\n"} {
		for stock, patched := range redirections {
			stock, patched = strings.ReplaceAll(stock, "\n", ending), strings.ReplaceAll(patched, "\n", ending)
			if diff := cmp.Diff(patched, edit(t, stock, (*Manifest).Redirect)); diff != "" {
				t.Errorf("Redirect (-want +got):\n%s", diff)
			}
			if diff := cmp.Diff(stock, edit(t, patched, (*Manifest).Restore)); diff != "" {
				t.Errorf("Restore (-want +got):\n%s", diff)
			}
		}
	}
}

func TestRestoreAfterTheLineMoved(t *testing.T) {
	for patched, want := range map[string]string{
		head + "\n\n" + ours + "\n\nreplace a => ../a\n":                       head + "\n\nreplace a => ../a\n",
		head + "\n\n" + ours + " // why\nreplace a => ../a\n":                  head + "\n\nreplace a => ../a\n",
		head + "\nreplace (\n\ta => ../a\n\t" + ours[len("replace "):] + "\n)": head + "\nreplace (\n\ta => ../a\n)",
	} {
		if diff := cmp.Diff(want, edit(t, patched, (*Manifest).Restore)); diff != "" {
			t.Errorf("Restore (-want +got):\n%s", diff)
		}
	}
}

func FuzzRedirect(f *testing.F) {
	for stock := range redirections {
		f.Add(stock)
	}
	f.Fuzz(func(t *testing.T, stock string) {
		m, err := parse(stock)
		if err != nil || m.Requires[pkg] == "" || strings.Contains(stock, "my copy") {
			t.Skip()
		}
		patched, err := m.Redirect(pkg, copyDir)
		if err != nil {
			t.Fatal(err)
		}
		if source, _ := (Build{patched}).Source(pkg); source.Dir != copyDir {
			t.Errorf("the source is %+v in %q", source, patched.Data)
		}
		if again := edit(t, string(patched.Data), (*Manifest).Redirect); again != string(patched.Data) {
			t.Errorf("a second Redirect gave %q", again)
		}
		if restored := edit(t, string(patched.Data), (*Manifest).Restore); restored != stock {
			t.Errorf("Restore gave %q", restored)
		}
	})
}

func FuzzVendorList(f *testing.F) {
	f.Add("# a v1.0.0\n## explicit\na\n# knative.dev/pkg v0.1.0 => ../x\n## explicit; go 1.23\nknative.dev/pkg/hash\n# knative.dev/pkg => ../x\n")
	m, err := parse(head + "\n" + ours)
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, text string) {
		list := ParseVendorList([]byte(text))
		if entry, ok := list.Entry(pkg); !ok || entry.Version != "v0.1.0" || entry.start == entry.end {
			t.Skip()
		}
		list = list.WithPackages(pkg, pkg+"/internal", []string{pkg + "/internal/a"}).WithReplacements(Build{m}, pkg)
		if entry, _ := list.Entry(pkg); !entry.Agrees(Build{m}, pkg) || !strings.Contains(strings.Join(list[entry.start:entry.end], " "), "/internal/a") {
			t.Errorf("got %q", list)
		}
	})
}

func TestWithSums(t *testing.T) {
	sums := []string{"k v0.2.0 h1:a", "k v0.2.0/go.mod h1:b"}
	for before, want := range map[string]string{
		"a v1.0.0 h1:x": "a v1.0.0 h1:x\nk v0.2.0 h1:a\nk v0.2.0/go.mod h1:b\n",
		"k v0.2.0/go.mod h1:b\r\nk v0.10.0 h1:x\r\n": "k v0.2.0 h1:a\r\nk v0.2.0/go.mod h1:b\r\nk v0.10.0 h1:x\r\n",
		"k v0.2.0/go.mod h1:b\nk v0.2.0 h1:a":        "k v0.2.0/go.mod h1:b\nk v0.2.0 h1:a",
	} {
		if got := string(WithSums([]byte(before), sums)); got != want {
			t.Errorf("WithSums(%q) = %q, want %q", before, got, want)
		}
	}
}
