package main

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

// A checkout is a git repository that patches are tried on.
type checkout struct {
	*testing.T
	dir string
}

func (c checkout) run(args ...string) string {
	c.Helper()
	cmd := exec.CommandContext(c.Context(), args[0], args[1:]...)
	cmd.Dir = c.dir
	cmd.Env = append(cmd.Environ(), "GOWORK=off", "GIT_CONFIG_GLOBAL="+os.DevNull,
		"GIT_COMMITTER_NAME=Test", "GIT_COMMITTER_EMAIL=test@example.com")
	out, err := cmd.CombinedOutput()
	if err != nil {
		c.Fatalf("%s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return string(out)
}

func newCheckout(t *testing.T, content fs.FS) checkout {
	t.Helper()
	c := checkout{t, t.TempDir()}
	if err := os.CopyFS(c.dir, content); err != nil {
		t.Fatal(err)
	}
	c.run("git", "init", "--quiet")
	c.run("git", "add", "--all")
	c.run("git", "commit", "--quiet", "--message=Upstream", "--author=Test <test@example.com>")
	return c
}

func (c checkout) am(patch string) {
	c.Helper()
	c.run("git", "am", "--whitespace=error", patch)
	if got := c.run("git", "log", "-1", "--format=%an <%ae>"); got != author+"\n" {
		c.Errorf("the author is %q", got)
	}
}

const author = "Tëst <test@example.com>"

func TestKnativeSeries(t *testing.T) {
	if testing.Short() {
		t.Skip("builds other modules")
	}
	pinned, err := moduleDir(t.Context(), "knative.dev/pkg/hash")
	if err != nil {
		t.Fatal(err)
	}
	patches, err := generate(t.Context(), options{out: t.TempDir(), author: author})
	if err != nil || len(patches) != 3 {
		t.Fatalf("generate() = %q, %v", patches, err)
	}

	for i, patch := range patches {
		t.Run(filepath.Base(patch), func(t *testing.T) {
			t.Parallel() // Upstream's tests mostly wait.
			c := newCheckout(t, os.DirFS(pinned))
			for _, patch := range patches[:i+1] {
				c.am(patch)
			}
			if message := c.run("git", "log", "-1", "--format=%b"); !strings.Contains(message, "```release-note\n") {
				t.Errorf("no release note in:\n%s", message)
			}
			for _, name := range strings.Fields(c.run("git", "diff", "--name-only", "--no-renames", "--diff-filter=AM", "HEAD^", "--", "*.go")) {
				if !strings.Contains(c.run("head", "-2", name), "The Knative Authors") {
					t.Errorf("%s lacks the licence header", name)
				}
			}

			t.Log(c.run("go", "test", "-trimpath", "-count=1", "./leaderelection", "./controller", "./hash", "./injection/sharedmain"))
			if i > 0 {
				// These are our own tests in a new place, and have run at full length in the old one.
				if out := c.run("go", "test", "-trimpath", "-count=1", "-short", "./internal/..."); !strings.Contains(out, "ok  \tknative.dev/pkg/internal/everyshard/knative/env") {
					t.Errorf("the tests of package env did not run:\n%s", out)
				}
			} else if lines := strings.Count(c.run("git", "diff", "--unified=0", "HEAD^", "--", ":!*_test.go"), "\n"); lines > 170 {
				t.Errorf("the first patch has %d lines without its tests, too many to review alone", lines)
			}
		})
	}
}

// miniatureArgoCD has the names that the patch looks for, and nothing else of Argo CD.
func miniatureArgoCD() fstest.MapFS {
	texts := map[string]string{
		"go.mod":                                    "module example.com/cd/v3\n\ngo 1.23\n",
		"common/common.go":                          "package common\n\nconst (\n\tConsistentHashingWithBoundedLoadsAlgorithm = \"ring\"\n)\n",
		"pkg/apis/application/v1alpha1/types.go":    "package v1alpha1\n\ntype Cluster struct {\n\tID, Server string\n\tShard      *int64\n}\n",
		"docs/operator-manual/high_availability.md": "    - `consistent-hashing` is one.\n",
		"controller/sharding/sharding.go": `package sharding

import (
	"example.com/cd/v3/common"
	"example.com/cd/v3/pkg/apis/application/v1alpha1"
)

type DistributionFunction func(*v1alpha1.Cluster) int

func GetDistributionFunction(_, _ func(), method string, replicasCount int) (distributionFunction DistributionFunction) {
	switch method {
	case common.ConsistentHashingWithBoundedLoadsAlgorithm:
		panic(method)
	}
	return
}
`,
	}
	for _, name := range methodLists {
		texts[name] = "package commands\n\nconst help = \"[consistent-hashing]\"\n"
	}
	tree := fstest.MapFS{}
	for name, text := range texts {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return tree
}

func TestArgoCDPatch(t *testing.T) {
	c := newCheckout(t, miniatureArgoCD())
	patches, err := generate(t.Context(), options{out: t.TempDir(), argocd: c.dir, author: author})
	if err != nil {
		t.Fatal(err)
	}
	c.am(patches[len(patches)-1])
	if out := c.run("go", "test", "-trimpath", "-v", "./..."); !strings.Contains(out, "--- PASS: TestLegacyDistributionByURLFunction") {
		t.Errorf("the patch's test did not run:\n%s", out)
	}
	if got := strings.Count(c.run("git", "grep", "--count", "consistent-hashing, legacy-url]"), "\n"); got != len(methodLists) {
		t.Errorf("%d files list the method, want %d", got, len(methodLists))
	}
}

func TestNothingIsWrittenForTheWrongCheckout(t *testing.T) {
	out := filepath.Join(t.TempDir(), "out")
	for says, o := range map[string]options{
		"common/common.go is missing":          {out: out, argocd: t.TempDir(), author: author},
		"leaderelection/context.go is missing": {out: out, knative: t.TempDir(), author: author},
		"Name <address>":                       {out: out, author: "me\nSubject: x"},
	} {
		if _, err := generate(t.Context(), o); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got the error %v, want %q", err, says)
		}
	}
	if _, err := os.Stat(out); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the output directory: %v", err)
	}
}
