package patch

import (
	"errors"
	"go/ast"
	"slices"
	"strings"
	"testing"

	"github.com/everyshard/everyshard/internal/patch/advice"
	"github.com/everyshard/everyshard/internal/patch/graft"
	"github.com/everyshard/everyshard/internal/patch/route"
)

// The operators module is an invented dependency, which shares no name with knative.dev/pkg.
const operatorsModule = "example.org/operators"

var operatorsFiles = files{
	"go.mod":                 "module example.org/operators\n\ngo 1.23\n",
	"pkg/manager/manager.go": "package manager\n\nfunc New() string { return \"manager\" }\n",
	"pkg/log/log.go":         "package log\n",
}

var operatorsPatch = files{
	"wrappers/manager.go.txt": `package manager

import "github.com/everyshard/everyshard/internal/injected/operators"

func New() string { return operators.Label + stockNew() }
`,
	"internal/injected/operators/label.go": "package operators\n\nconst Label = \"sharded \"\n",
}

// addOperators lets the invented dependency be patched with the given sources, until the test ends.
func addOperators(t *testing.T, sources files) {
	relocation := graft.Relocation{Sources: sources.tree(), Wrappers: sources.tree(), Module: operatorsModule}
	before := dependencies
	t.Cleanup(func() { dependencies = before })
	dependencies = append(slices.Clone(before), route.Dependency{
		Module: operatorsModule,
		Edit: func(d *graft.Draft, _ route.Tree) error {
			if present, err := d.Package("pkg/manager"); len(present) == 0 {
				return err
			}
			if err := d.Rename(graft.Func{Dir: "pkg/manager", Name: "New"}, "func() string"); err != nil {
				return err
			}
			return relocation.AddWrapper(d, "pkg/manager/everyshard.go", "manager.go")
		},
		Packages: []string{"pkg/manager"},
		Election: "pkg/manager",
		Widest:   "pkg/builder",
		Concerns: []advice.Concern{{Note: "A manager is made at %s.", Found: func(_ string, node ast.Node) bool {
			name, ok := node.(*ast.Ident)
			return ok && name.Name == "New"
		}}},
		NextStep: "Name the controllers to shard.",
	})
}

// operator makes a vendored module here that requires the invented dependency.
func (p place) operator() place {
	p.Helper()
	p.write(files{
		"go.mod":  "module example.com/operator\n\ngo 1.23\n\nrequire example.org/operators v1.0.0\n",
		"main.go": "package main\n\nimport \"example.org/operators/pkg/manager\"\n\nfunc main() { print(manager.New()) }\n",
	})
	p.run("go", "mod", "tidy")
	p.run("go", "mod", "vendor")
	return p
}

func (p place) wantOperatorsAdvice(report Report) {
	p.Helper()
	p.wantNote(report, "A manager is made at \"main.go:5\".\nName the controllers to shard.")
	if said := report.Summary + report.Diff + strings.Join(report.Notes, "\n"); strings.Contains(said, "knative") || strings.Contains(said, "everyshard enable") {
		p.Errorf("the report speaks of Knative:\n%s", said)
	}
}

func TestSecondDependency(t *testing.T) {
	addOperators(t, operatorsPatch)

	t.Run("replace", func(t *testing.T) {
		p := newPlace(t).operator()
		stock := p.snapshot()
		p.wantRefusal(Check, "not patched")

		p.wantOperatorsAdvice(p.patch())
		p.wantOutput("sharded manager")
		p.wantOutput("sharded manager", "GOFLAGS=-mod=mod -trimpath")
		p.wantVendorAsGoMakesIt("mod")
		p.at("third_party/example.org/operators").wantRefusal(Apply, "is a copy that everyshard made")

		p.edit("go.mod", "operators => ", "operators v1.0.0 => ")
		p.wantRefusal(Check, "every version of example.org/operators with third_party/example.org/operators")
		p.edit("go.mod", "operators v1.0.0 => ", "operators => ")

		p.run("go", "mod", "tidy")
		p.undo()
		p.wantFiles(stock)
	})

	t.Run("vendor", func(t *testing.T) {
		p := newPlace(t).operator()
		stock := p.snapshot()
		report, err := Diff(t.Context(), p.dir)
		p.must(err)
		p.wantOperatorsAdvice(report)

		p.applyDiff(p)
		p.wantOutput("sharded manager")
		p.write(files{"vendor/modules.txt": stock["vendor/modules.txt"]})
		p.wantRefusal(Check, `"vendor/modules.txt"`)
		p.patch()
		p.undo()
		p.wantFiles(stock)

		p.write(files{"main.go": "package main\n\nimport _ \"example.org/operators/pkg/log\"\n"}).run("go", "mod", "vendor")
		p.wantRefusal(Diff, "vendor/example.org/operators/pkg/manager is not there")
	})

	t.Run("in place", func(t *testing.T) {
		p := newPlace(t).write(operatorsFiles)
		stock := p.snapshot()
		p.wantNote(p.patch(), "Name the controllers to shard.")
		p.undo()
		p.wantFiles(stock)
	})

	t.Run("no longer required", func(t *testing.T) {
		p := newPlace(t).operator()
		p.patch()
		p.run("go", "mod", "edit", "-droprequire="+operatorsModule)
		if summary := p.undo().Summary; !strings.Contains(summary, "Removed third_party/example.org/operators") {
			t.Errorf("the summary is %q", summary)
		}
	})

}

// withBoth makes a vendored module that requires both dependencies, and whose program in operator/ is the given one.
func withBoth(t *testing.T, program string) place {
	p := newPlace(t).write(files{"operator/main.go": program}).app("v0.1.0", "require example.org/operators v1.0.0\n")
	p.run("go", "mod", "vendor")
	return p
}

func TestTwoDependencies(t *testing.T) {
	addOperators(t, operatorsPatch)
	const elects = "package main\n\nimport \"example.org/operators/pkg/manager\"\n\nfunc main() { print(manager.New()) }\n"

	t.Run("both elect", func(t *testing.T) {
		p := withBoth(t, elects)
		stock := p.snapshot()
		p.wantNote(p.patch(), "The patch is for knative.dev/pkg and example.org/operators, since that is what its programs import")
		p.wantOutput("patched v0.1.0")
		p.at("operator").wantOutput("sharded manager")
		p.wantVendorAsGoMakesIt("mod")
		p.undo()
		p.wantFiles(stock)

		p.applyDiff(p)
		p.wantOutput("patched v0.1.0")
		p.at("operator").wantOutput("sharded manager")
		p.undo()
		p.wantFiles(stock)
	})

	t.Run("only the first does", func(t *testing.T) {
		p := withBoth(t, "package main\n\nimport _ \"example.org/operators/pkg/log\"\n\nfunc main() {}\n")
		p.wantNote(p.patch(), "The patch is for knative.dev/pkg, since")
	})

	t.Run("only the second does", func(t *testing.T) {
		p := withBoth(t, elects)
		p.write(files{"main.go": "package main\n\nimport _ \"knative.dev/pkg/hash\"\n\nfunc main() {}\n"}).run("go", "mod", "vendor")
		p.wantNote(p.patch(), "The patch is for example.org/operators, since")
		p.at("operator").wantOutput("sharded manager")
	})

	t.Run("one was patched before", func(t *testing.T) {
		p := withBoth(t, elects)
		_, err := Apply(t.Context(), p.dir, "knative.dev/pkg")
		p.must(err)
		patched := p.snapshot()
		p.patch()
		p.wantFiles(patched)
		p.at("operator").wantOutput("manager")

		_, err = Apply(t.Context(), p.dir, operatorsModule)
		p.must(err)
		p.at("operator").wantOutput("sharded manager")
		_, err = Undo(t.Context(), p.dir, operatorsModule)
		p.must(err)
		p.wantFiles(patched)
	})

	t.Run("the second is refused", func(t *testing.T) {
		p := withBoth(t, elects).write(files{"third_party/example.org/operators/mine.go": "package operators\n"})
		p.wantRefusal(Apply, "everyshard did not write it")
	})

	t.Run("the second is not supported", func(t *testing.T) {
		last := &dependencies[len(dependencies)-1]
		edit := last.Edit
		defer func() { last.Edit = edit }()
		last.Edit = func(*graft.Draft, route.Tree) error { return graft.ErrUnsupported }
		p := withBoth(t, elects)
		p.wantNote(p.patch(), "example.org/operators is left as it is")
		p.wantOutput("patched v0.1.0")
		if _, err := Apply(t.Context(), p.dir, operatorsModule); !errors.Is(err, graft.ErrUnsupported) {
			t.Errorf("asking for it gave %v", err)
		}
	})

	t.Run("an unknown module is named", func(t *testing.T) {
		if _, err := Apply(t.Context(), t.TempDir(), "controller-runtime"); err == nil || !strings.Contains(err.Error(), `no patch for the module "controller-runtime"; name knative.dev/pkg or`) {
			t.Errorf("the error is %v", err)
		}
	})
}

func TestSecondDependencyWithAnImportThatIsNotVendored(t *testing.T) {
	addOperators(t, operatorsPatch.with(files{"internal/injected/operators/log.go": "package operators\n\nimport _ \"example.org/operators/pkg/log\"\n"}))
	newPlace(t).operator().wantRefusal(Diff, `"example.org/operators/pkg/log", which is not vendored; import example.org/operators/pkg/builder`)
}
