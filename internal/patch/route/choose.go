package route

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/everyshard/everyshard/internal/patch/gomod"
	"github.com/everyshard/everyshard/internal/patch/graft"
)

// Choose returns the dependencies to work on in the project in dir, whose go.mod is mod or nil, and notes that say why.
// Of several that the project requires, they are the ones that are patched already. If none is, and
// the project is about to be, they are the ones whose elections its programs import.
func Choose(ctx context.Context, dir string, mod *gomod.Manifest, deps []Dependency, toPatch bool) (chosen []Dependency, notes []string, err error) {
	p, err := openProject(ctx, dir, mod)
	if err != nil {
		return nil, nil, err
	}
	required := slices.DeleteFunc(slices.Clone(deps), func(dep Dependency) bool { return !p.mentions(dep) })
	if len(required) < 2 {
		// A project that mentions none of them gets the first, whose route says what is missing.
		return append(required, deps[0])[:1], nil, nil
	}

	why := "only that was patched before"
	chosen = slices.DeleteFunc(slices.Clone(required), func(dep Dependency) bool { return !p.of(dep).isPatched() })
	if len(chosen) == 0 && toPatch {
		imported, err := p.builds[0].ImportsOfPrograms(ctx)
		chosen = slices.DeleteFunc(slices.Clone(required), func(dep Dependency) bool { return !slices.Contains(imported, dep.Module+"/"+dep.Election) })
		switch why = "that is what its programs import to elect a leader"; {
		case err != nil:
			why = fmt.Sprintf("the imports of its programs could not be listed (%v)", err)
		case len(chosen) == 0:
			why = "none of its programs imports an election"
		}
	}
	if len(chosen) == 0 {
		chosen = required[:1]
	}
	if toPatch {
		notes = []string{fmt.Sprintf("The module requires %s. The patch is for %s, since %s. To choose for yourself, use --module.", modulesOf(required), modulesOf(chosen), why)}
	}
	return chosen, notes, nil
}

func modulesOf(deps []Dependency) string {
	var modules []string
	for _, dep := range deps {
		modules = append(modules, dep.Module)
	}
	return strings.Join(modules, " and ")
}

// isPatched reports whether there is a copy, a replace that leads to the place of one, or a patch in the vendor directory.
func (p *project) isPatched() bool {
	vendor, _ := openVendor(p.dep, p.builds[0]) // The route reports what cannot be read.
	return vendor != nil && vendor.stamp != nil || exists(p.copyDir()+"/"+graft.StampFile) || p.leadsUnder(usualHome) || p.leadsUnder(spareHome)
}
