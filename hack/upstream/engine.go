package main

import (
	"fmt"
	"go/ast"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/everyshard/everyshard/internal/patch/change"
	"github.com/everyshard/everyshard/internal/patch/gomod"
	"github.com/everyshard/everyshard/internal/patch/graft"
	"github.com/everyshard/everyshard/internal/patch/knative"
	"github.com/everyshard/everyshard/internal/patch/route"
)

// A merge moves a wrapper into the file of the function that it wraps, which
// gets a name and a comment that say what it now is.
type merge struct {
	file, function string
	// inner is the wrapped function's new name, and comment goes on from that.
	inner, comment string
	receiver       string
}

var merges = []merge{
	{
		file: electorFile, function: "WithDynamicLeaderElectorBuilder", inner: "withSingleBucketOrLeaseBuilder",
		comment: "gives a StatefulSet's pod the one bucket\n// that it can hold without coordination, and any other pod the Lease elector.",
	},
	{
		file: "injection/informers.go", function: "SetupInformers", inner: "injectAll", receiver: "(i *impl) ",
		comment: "puts the registered clients, factories and informers on the context.",
	},
	{
		file: "controller/controller.go", function: "RunContext", inner: "runWorkers", receiver: "(c *Impl) ",
		comment: "runs the workers and, for a LeaderAware reconciler, the context's\n// elector. Once the context ends, it works through the queue and returns.",
	},
}

// addEngine makes the change that `everyshard patch` makes, as edits in place.
// NewStatefulSetBucketAndSet stays as the commit before left it.
func addEngine(t *tree, ours fs.FS) {
	mod, err := gomod.ParseMod("go.mod", t.read("go.mod"))
	if !t.check(err) {
		return
	}
	d := graft.NewDraft(t.base)
	stamp, err := knative.Dependency.Target(route.Tree{Go: mod.Go}).Apply(d)
	if !t.check(err) {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(stamp.Added)) {
		content, err := d.Read(name)
		t.check(err)
		if i := slices.IndexFunc(merges, func(m merge) bool { return name == path.Dir(m.file)+"/everyshard.go" }); i >= 0 {
			merges[i].apply(t, t.parse(name, content.Data))
		} else {
			t.add(name, licensed(t, string(content.Data)))
		}
	}
	addTests(t, ours, d)
	t.add("controller/multi_bucket_test.go", licensed(t, file("multi_bucket_test.go")))

	// From here on the engine says why it falls back to Leases.
	t.replace(electorFile, logProblems+"\n", "")
	for _, name := range problemFiles {
		t.remove("leaderelection/" + name)
	}
}

// addTests adds the tests of the packages that a draft has added, with their data.
func addTests(t *tree, ours fs.FS, d *graft.Draft) {
	t.check(fs.WalkDir(ours, "internal/injected", func(name string, entry fs.DirEntry, err error) error {
		isTest := strings.HasSuffix(name, "_test.go")
		if err != nil || entry.IsDir() || graft.IsSource(name) || !d.HasAdded(graft.Destination(packageOf(name))) {
			return err
		}
		data, err := fs.ReadFile(ours, name)
		if err == nil && isTest {
			data, _, err = knative.Relocation.Rewrite(name, data)
			data = []byte(licensed(t, string(data)))
		}
		t.add(graft.Destination(name), string(change.LF(data)))
		return err
	}))
}

func (m merge) apply(t *tree, wrapper goFile) {
	code := wrapper.declarations(func(decl ast.Decl) bool { return declared(decl) != "NewStatefulSetBucketAndSet" })
	t.splice(m.file, m.function, commentOf(m.function), fmt.Sprintf("%s\n\n// %s %s\nfunc %s%[2]s",
		strings.TrimSpace(strings.ReplaceAll(code, "stock"+m.function, m.inner)), m.inner, m.comment, m.receiver))

	for _, pkg := range wrapper.imports() {
		if !slices.Contains(t.parse(m.file, t.read(m.file)).imports(), pkg) {
			t.splice(m.file, "imports", locator(lastImport).after, fmt.Sprintf("\n%q", pkg))
		}
	}
}
