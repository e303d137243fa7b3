package change

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func text(s string) Content { return Text([]byte(s)) }

// setTo applies to dir the changes that give it the wanted contents, and returns them.
func setTo(t *testing.T, dir string, want map[string]Content) Set {
	t.Helper()
	set, err := To(os.DirFS(dir), want)
	if err == nil {
		err = set.Apply(t.Context(), dir, nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	return set
}

// describe returns the mode and the data of everything under dir.
func describe(t *testing.T, dir string) map[string]string {
	t.Helper()
	found := map[string]string{}
	if err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			found[name] = "directory"
			return err
		}
		info, statErr := entry.Info()
		data, err := os.ReadFile(filepath.Join(dir, name))
		found[name] = fmt.Sprintf("%v %s", info.Mode()&0o700, data)
		return errors.Join(statErr, err)
	}); err != nil {
		t.Fatal(err)
	}
	return found
}

func TestGitAppliesTheDiff(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	randomContent := func() Content {
		var lines strings.Builder
		for range random.IntN(30) {
			lines.WriteString([]string{"a\n", "a\n", "a\n", "b\n", "\n", "-- c\n", "@@\n"}[random.IntN(7)])
		}
		return []Content{{}, text(""), text(lines.String() + "no break"), text(lines.String()), text(lines.String())}[random.IntN(5)]
	}
	before, after := map[string]Content{}, map[string]Content{}
	for i := range 400 {
		name := fmt.Sprintf([]string{"%d", "d/a b %d", "d/\"é\\\t%d"}[i%3], i)
		before[name], after[name] = randomContent(), randomContent()
	}
	after["run.sh"] = Content{Exists: true, Executable: true, Data: []byte("true\n")}

	byUs, byGit := t.TempDir(), t.TempDir()
	setTo(t, byUs, before)
	setTo(t, byGit, before)
	git := exec.CommandContext(t.Context(), "git", "apply", "--whitespace=nowarn")
	git.Dir, git.Stdin = byGit, strings.NewReader(setTo(t, byUs, after).Diff())
	if out, err := git.CombinedOutput(); err != nil {
		t.Fatalf("git apply: %v\n%s", err, out)
	}
	if diff := cmp.Diff(describe(t, byUs), describe(t, byGit)); diff != "" {
		t.Errorf("trees (-Apply +git apply):\n%s", diff)
	}
}

func TestDiffShowsOnlyWhatChanges(t *testing.T) {
	const middle = "2\n3\n4\n5\n6\n7\n8\n"
	got := Set{{Path: "f", Before: text("1\n" + middle + "9\n"), After: text("one\n" + middle)}}.Under("d").Diff()
	want := "diff --git a/d/f b/d/f\n--- a/d/f\n+++ b/d/f\n@@ -1,4 +1,4 @@\n-1\n+one\n 2\n 3\n 4\n@@ -6,4 +6,3 @@\n 6\n 7\n 8\n-9\n"
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("Diff (-want +got):\n%s", diff)
	}
}

func TestApplyIsAllOrNothing(t *testing.T) {
	dir := t.TempDir()
	script := Content{Exists: true, Executable: true, Data: []byte("old")}
	setTo(t, dir, map[string]Content{"edited": script, "deep/er/deleted": text("old"), "other": text("theirs")})
	before := describe(t, dir)
	set, err := To(os.DirFS(dir), map[string]Content{"edited": text("new"), "deep/er/deleted": {}, "new/dir/added": text("new")})
	if err != nil {
		t.Fatal(err)
	}

	for says, apply := range map[string]func() error{
		"finish failed": func() error { return set.Apply(t.Context(), dir, func() error { return errors.New("finish failed") }) },
		"meanwhile": func() error {
			return append(set, File{Path: "other", Before: text("as read"), After: text("new")}).Apply(t.Context(), dir, nil)
		},
		"cannot write other/file": func() error {
			return append(set, File{Path: "other/file", After: text("new")}).Apply(t.Context(), dir, nil)
		},
	} {
		if err := apply(); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got the error %v, want %q", err, says)
		}
		if diff := cmp.Diff(before, describe(t, dir)); diff != "" {
			t.Fatalf("after %q (-want +got):\n%s", says, diff)
		}
	}

	if err := set.Apply(t.Context(), dir, nil); err != nil {
		t.Fatal(err)
	}
	want := map[string]string{
		".": "directory", "new": "directory", "new/dir": "directory",
		"edited": "-rwx------ new", "new/dir/added": "-rw------- new", "other": "-rw------- theirs",
	}
	if diff := cmp.Diff(want, describe(t, dir)); diff != "" {
		t.Errorf("after success (-want +got):\n%s", diff)
	}
}
