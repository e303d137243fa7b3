package patch

import (
	"errors"
	"fmt"
	"io/fs"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"

	"github.com/everyshard/everyshard/internal/patch/knative"
)

// These tests run the real go and git commands on a miniature of knative.dev/pkg,
// served from a module proxy on disk, and on miniature injected code. Both need
// only the standard library, so every test can build and run its result.
// The real ones meet in test/adoption.

// files maps slash-separated paths to contents.
type files map[string]string

func (f files) with(others files) files {
	merged := maps.Clone(f)
	maps.Copy(merged, others)
	return merged
}

// miniature returns a knative.dev/pkg whose functions answer with label.
func miniature(label string) files {
	return files{
		"go.mod":                   "module knative.dev/pkg\n\ngo 1.23\n",
		"LICENSE":                  "A licence.\n",
		".gitignore":               "hash\n",
		".github/workflows/ci.yml": "on: push\n",
		"hack/update.sh":           "#!/bin/sh\n",
		"docs/logo.png":            "\x89PNG\r\n\x1a\n\x00",
		"hash/hash.go":             "package hash\n\ntype BucketSet struct{}\n",
		"reconciler/bucket.go":     "package reconciler\n\ntype Bucket = string\n",
		"kubernetes/client.go":     "package kubernetes\n\ntype Interface interface{}\n",
		"leaderelection/elect.go": `package leaderelection

import (
	"context"

	"knative.dev/pkg/hash"
	"knative.dev/pkg/kubernetes"
	"knative.dev/pkg/reconciler"
)

type (
	builderKey      struct{}
	ComponentConfig struct{}
)

func NewStatefulSetBucketAndSet(n int) (reconciler.Bucket, *hash.BucketSet, error) {
	return "` + label + `", nil, nil
}

func WithDynamicLeaderElectorBuilder(c context.Context, _ kubernetes.Interface, _ ComponentConfig) context.Context {
	return c
}
`,
		"controller/impl.go": `package controller

import (
	"context"

	_ "knative.dev/pkg/leaderelection"
)

type Impl struct{}

func (*Impl) RunContext(context.Context, int) error { return nil }
`,
	}
}

// injectionPackage is the part of knative.dev/pkg that releases up to 0.2.0 left unpatched.
var injectionPackage = files{
	"rest/config.go":         "package rest\n\ntype Config struct{}\n",
	"controller/informer.go": "package controller\n\ntype Informer interface{}\n",
	"injection/informers.go": `package injection

import (
	"context"

	"knative.dev/pkg/controller"
	"knative.dev/pkg/rest"
)

type impl struct{}

func (*impl) SetupInformers(c context.Context, _ *rest.Config) (context.Context, []controller.Informer) {
	return c, nil
}
`,
}

var injected = files{
	"wrappers/injection/everyshard.go.txt": "package injection\n\nvar _ = (*impl).stockSetupInformers\n",
	"wrappers/leaderelection/everyshard.go.txt": `package leaderelection

import (
	"github.com/everyshard/everyshard/internal/injected/knative"
	"knative.dev/pkg/hash"
)

var WithDynamicLeaderElectorBuilder = stockWithDynamicLeaderElectorBuilder

func NewStatefulSetBucketAndSet(n int) (string, *hash.BucketSet, error) {
	bucket, set, err := stockNewStatefulSetBucketAndSet(n)
	return knative.Label + bucket, set, err
}
`,
	"wrappers/controller/everyshard.go.txt":           "package controller\n\nimport \"context\"\n\nfunc (c *Impl) RunContext(ctx context.Context, n int) error { return c.stockRunContext(ctx, n) }\n",
	"wrappers/controller/everyshard_metrics.go.txt":   "package controller\n\nimport _ \"github.com/everyshard/everyshard/internal/injected/report/telemetry\"\n",
	"internal/injected/knative/engine.go":             "package knative\n\nimport \"github.com/everyshard/everyshard/internal/injected/knative/env\"\n\nconst Label = env.Label\n",
	"internal/injected/knative/engine_test.go":        "package knative\n",
	"internal/injected/report/telemetry/telemetry.go": "package telemetry\n\nimport _ \"go.opentelemetry.io/otel/metric\"\n",
	"internal/injected/knative/env/env.go":            "package env\n\nconst Label = \"patched \"\n",
	"internal/injected/fence/fence.go":                "package fence\n",
}

func (f files) tree() fs.FS {
	tree := fstest.MapFS{}
	for name, text := range f {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return tree
}

func inject(f files) { knative.Relocation.Wrappers, knative.Relocation.Sources = f.tree(), f.tree() }

func published() map[string]files {
	otel := files{"go.mod": "module go.opentelemetry.io/otel\n\ngo 1.23\n", "otel.go": "package otel\n", "metric/metric.go": "package metric\n"}
	withMetrics := func(label, version string) files {
		return miniature(label).with(files{
			"go.mod":                "module knative.dev/pkg\n\ngo 1.23\n\nrequire go.opentelemetry.io/otel " + version + "\n",
			"controller/metrics.go": "package controller\n\nimport _ \"knative.dev/pkg/observability\"\n",
			"observability/otel.go": "package observability\n\nimport (\n\t_ \"go.opentelemetry.io/otel\"\n\t_ \"go.opentelemetry.io/otel/metric\"\n)\n",
		})
	}
	return map[string]files{
		"knative.dev/pkg@v0.1.0":          miniature("v0.1.0").with(files{"hash/dropped.go": "package hash\n"}),
		"knative.dev/pkg@v0.2.0":          miniature("v0.2.0"),
		"knative.dev/pkg@v0.3.0":          withMetrics("v0.3.0", "v1.0.0"),
		"knative.dev/pkg@v0.4.0":          withMetrics("v0.4.0", "v1.1.0"),
		"knative.dev/pkg@v0.5.0":          miniature("v0.5.0").with(injectionPackage),
		operatorsModule + "@v1.0.0":       operatorsFiles,
		"example.com/fork@v0.9.0":         miniature("fork"),
		"go.opentelemetry.io/otel@v1.0.0": otel,
		"go.opentelemetry.io/otel@v1.1.0": otel,
	}
}

func TestMain(m *testing.M) {
	scratch, err := os.MkdirTemp("", "everyshard-test-")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(scratch)
	for name, content := range published() {
		if err := publish(scratch, name, content); err != nil {
			log.Panic(err)
		}
	}
	for name, value := range map[string]string{
		"GOPROXY": "file://" + filepath.ToSlash(scratch) + "/proxy", "GOMODCACHE": filepath.Join(scratch, "cache"),
		"GOFLAGS": "-modcacherw -trimpath -buildvcs=false", "GOSUMDB": "off", "GONOPROXY": "none", "GOWORK": "",
		"GIT_CONFIG_GLOBAL": os.DevNull,
	} {
		if err := os.Setenv(name, value); err != nil {
			log.Panic(err)
		}
	}
	inject(injected)
	m.Run()
}

func publish(scratch, name string, content files) error {
	path, version, _ := strings.Cut(name, "@")
	source, proxy := filepath.Join(scratch, "source", name), filepath.Join(scratch, "proxy", path, "@v")
	var archive strings.Builder
	return errors.Join(
		content.write(source),
		zip.CreateFromDir(&archive, module.Version{Path: path, Version: version}, source),
		files{
			version + ".info": fmt.Sprintf(`{"Version":%q}`, version),
			version + ".mod":  content["go.mod"],
			version + ".zip":  archive.String(),
		}.write(proxy),
	)
}

func (f files) write(dir string) error {
	for name, text := range f {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o666)); err != nil {
			return err
		}
	}
	return nil
}

// A place is a directory that a test works in.
type place struct {
	*testing.T
	dir string
}

func newPlace(t *testing.T) place { return place{t, filepath.Join(t.TempDir(), "my repo")} }

const mainGo = `package main

import (
	_ "knative.dev/pkg/controller"
	"knative.dev/pkg/leaderelection"
)

func main() {
	bucket, _, _ := leaderelection.NewStatefulSetBucketAndSet(1)
	print(bucket)
}
`

// app makes a tidy module here that pins a version, with more lines in its go.mod.
func (p place) app(version, more string) place {
	p.Helper()
	p.write(files{
		"go.mod":  fmt.Sprintf("module example.com/%s\n\ngo 1.23\n\nrequire knative.dev/pkg %s\n%s", strings.ReplaceAll(filepath.Base(p.dir), " ", ""), version, more),
		"main.go": mainGo,
	})
	p.run("go", "mod", "tidy")
	return p
}

func (p place) at(path string) place { return place{p.T, filepath.Join(p.dir, path)} }

func (p place) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p place) write(f files) place {
	p.Helper()
	p.must(f.write(p.dir))
	return p
}

func (p place) edit(name, old, replacement string) {
	p.Helper()
	text := p.snapshot()[name]
	if !strings.Contains(text, old) {
		p.Fatalf("%s lacks %q", name, old)
	}
	p.write(files{name: strings.Replace(text, old, replacement, 1)})
}

func (p place) run(name string, args ...string) string {
	p.Helper()
	cmd := exec.CommandContext(p.Context(), name, args...)
	cmd.Dir = p.dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		p.Fatalf("%s %s: %v\n%s", name, strings.Join(args, " "), err, out)
	}
	return string(out)
}

// snapshot returns every file here. Directories and symbolic links have a description as their content.
func (p place) snapshot() files {
	p.Helper()
	found, tree := files{}, os.DirFS(p.dir)
	p.must(fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case name == ".git":
			return fs.SkipDir
		case !entry.Type().IsRegular():
			found[name] = entry.Type().String()
			return nil
		}
		data, err := fs.ReadFile(tree, name)
		found[name] = string(data)
		return err
	}))
	return found
}

func (p place) wantFiles(want files) {
	p.Helper()
	if diff := cmp.Diff(want, p.snapshot()); diff != "" {
		p.Fatalf("files (-want +got):\n%s", diff)
	}
}

func (p place) wantOutput(want string, goEnv ...string) {
	p.Helper()
	if got := p.run("env", append(goEnv, "go", "run", ".")...); !strings.HasSuffix("\n"+got, "\n"+want) {
		p.Fatalf("the program printed %q, want %q", got, want)
	}
}

// patch patches, and sees that a check then passes and a second run changes nothing.
func (p place) patch() Report {
	p.Helper()
	report, err := Apply(p.Context(), p.dir)
	p.must(err)
	p.wantUpToDate()
	return report
}

func (p place) wantUpToDate() {
	p.Helper()
	before := p.snapshot()
	_, err := Check(p.Context(), p.dir)
	p.must(err)
	again, err := Apply(p.Context(), p.dir)
	p.must(err)
	if again.Summary != upToDate {
		p.Fatalf("a second run said %q", again.Summary)
	}
	p.wantFiles(before)
}

func (p place) undo() Report {
	p.Helper()
	report, err := Undo(p.Context(), p.dir)
	p.must(err)
	return report
}

// wantVendorAsGoMakesIt compares vendor/ with the go command's. Kind is "mod" or "work".
func (p place) wantVendorAsGoMakesIt(kind string) {
	p.Helper()
	ours := p.snapshot()
	p.run("go", kind, "vendor")
	p.wantFiles(ours)
}

func (p place) wantNote(report Report, text string) {
	p.Helper()
	if !strings.Contains(strings.Join(report.Notes, "\n"), text) {
		p.Fatalf("notes %q lack %q", report.Notes, text)
	}
}

// wantRefusal sees that an operation fails with a message that has text, and writes nothing.
func (p place) wantRefusal(operation Operation, text string) {
	p.Helper()
	before := p.snapshot()
	if _, err := operation(p.Context(), p.dir); err == nil || !strings.Contains(err.Error(), text) {
		p.Fatalf("got the error %v, want one with %q", err, text)
	}
	p.wantFiles(before)
}
