// Package tekton is the patch for the resolvers of tektoncd/pipeline. It comes
// on top of the patch for that project's knative.dev/pkg.
package tekton

import (
	"bytes"
	_ "embed" // For the wrapper.
	"fmt"
	"path"
	"text/template"

	"github.com/everyshard/everyshard"
	"github.com/everyshard/everyshard/internal/patch/graft"
)

// Module is the path of the patched module.
const Module = "github.com/tektoncd/pipeline"

// Frameworks are the directories of the two packages that run a resolver. The second is deprecated.
var Frameworks = []string{"pkg/remoteresolution/resolver/framework", "pkg/resolution/resolver/framework"}

// Target adds to each framework the checks that it lacks, which may be none.
var Target = graft.Target{Name: Module, Edit: edit}

//go:embed wrappers/reconciler.go.txt
var wrapperText string

var wrapper = template.Must(template.New("reconciler").Parse(wrapperText))

// checks says what the wrapper is to do.
type checks struct{ CheckLeader, CheckType bool }

func edit(d *graft.Draft) error {
	for i, dir := range Frameworks {
		files, err := d.Package(dir)
		if err == nil && (i == 0 || len(files) > 0) {
			err = wrap(d, dir)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func wrap(d *graft.Draft, dir string) error {
	reconcile := graft.Func{Dir: dir, Receiver: "*Reconciler", Name: "Reconcile"}
	lacking, err := lackingChecks(d, reconcile)
	if err != nil || lacking == (checks{}) {
		return err
	}
	if err := checkFields(d, dir); err != nil {
		return err
	}
	if err := d.Rename(reconcile, "func(context.Context, string) error"); err != nil {
		return err
	}
	var source bytes.Buffer
	if err := wrapper.Execute(&source, lacking); err != nil {
		return err
	}
	return graft.Relocation{Sources: everyshard.Sources, Module: Module}.AddFile(d, path.Join(dir, "everyshard.go"), source.Bytes())
}

// lackingChecks goes by the code and not by the version, since fixes are backported.
func lackingChecks(d *graft.Draft, reconcile graft.Func) (checks, error) {
	inReconcile, err := d.Identifiers(reconcile)
	if err != nil {
		return checks{}, err
	}
	inConstructor, err := d.Identifiers(graft.Func{Dir: reconcile.Dir, Name: "NewController"})
	return checks{
		CheckLeader: !inReconcile["IsLeaderFor"],
		// Upstream's fix keeps other types out of the queue.
		CheckType: !inConstructor["LeaderAwareFuncsWithSelector"] && !inReconcile["GetSelector"],
	}, err
}

// checkFields refuses a tree in which the wrapper would not compile.
func checkFields(d *graft.Draft, dir string) error {
	reconciler, err := d.Type(dir, "Reconciler")
	if err != nil {
		return err
	}
	has := graft.Identifiers(reconciler)
	for _, field := range []string{"LeaderAwareFuncs", "resolver", "resolutionRequestLister"} {
		if !has[field] {
			return fmt.Errorf("%s.Reconciler has no field %s: %w", dir, field, graft.ErrUnsupported)
		}
	}
	return nil
}
