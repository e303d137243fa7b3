package route

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/everyshard/everyshard/internal/patch/change"
	"github.com/everyshard/everyshard/internal/patch/gomod"
	"github.com/everyshard/everyshard/internal/patch/graft"
)

// replaceRoute keeps a patched copy of the dependency in the project, and points a replace directive at it.
type replaceRoute struct{ *project }

func (r replaceRoute) Patch(ctx context.Context) (Proposal, error) {
	redirect, err := r.redirect()
	if err != nil {
		return Proposal{}, err
	}
	old, err := r.openCopy()
	if err != nil {
		return Proposal{}, err
	}
	next, err := r.makeCopy(ctx, redirect.source, old)
	if err != nil {
		return Proposal{}, err
	}
	if extra := slices.DeleteFunc(old.foreign(), func(name string) bool {
		return !strings.HasSuffix(name, ".go") && !next.files[name].Exists
	}); len(extra) > 0 {
		return Proposal{}, fmt.Errorf("%s: edited: everyshard did not write %s; move that away", old.path, graft.List(extra))
	}
	changes, err := old.changesTo(next.files)
	if err != nil {
		return Proposal{}, err
	}

	var edited []string
	for _, m := range redirect.edited {
		edited = append(edited, r.relative(m.Path))
	}
	p := Proposal{Root: r.dir, Changes: append(changes, r.manifestChanges(redirect.edited)...)}
	p.Summary = fmt.Sprintf("Patched %s into %s, with a replace in %s.\nCommit the changes, and build as usual.",
		next.stamp.Copy.Source, old.path, strings.Join(edited, " and "))
	p.Notes = slices.Concat(redirect.notes, r.placeNotes(old))
	if isIgnored(ctx, r.dir, old.path) {
		p.Notes = append(p.Notes, fmt.Sprintf("git ignores %[1]s, so a fresh clone will not build. Run `git add --force %[1]s`, or everyshard patch before each build.", old.path))
	}
	behind := r.builds[0].Behind(next.mod)
	if len(behind) > 0 {
		p.Notes = append(p.Notes, r.tidyAdvice(behind))
	}

	sameUpstream := old.stamp != nil && maps.Equal(old.stamp.Copy.Files, next.stamp.Copy.Files)
	if old.stamp != nil && !sameUpstream {
		// An earlier everyshard may have renamed other declarations, so compare the old copy with today's patch on it.
		again, err := r.makeCopy(ctx, gomod.Source{Dir: r.copyDir()}, old)
		sameUpstream = err == nil && maps.Equal(again.stamp.Copy.Files, next.stamp.Copy.Files)
	}
	vendored, outdated, err := r.vendorChanges(redirect.edited, func(v *vendor, after gomod.Build) (change.Set, error) {
		switch {
		case !r.usesCopy(after):
			return nil, nil
		case r.usesCopy(v.build) && !sameUpstream:
			return nil, errOutdatedVendor
		}
		return v.follow(after, old.stamp, next.files)
	})
	p.Changes = append(p.Changes, vendored...)
	if len(outdated) > 0 && len(behind) == 0 {
		p.finish = func() error { return r.revendor(ctx, outdated) }
		p.Notes = append(p.Notes, "vendor/ was made afresh. If you keep patches of your own to it, apply them again.")
	}
	return p, err
}

func (r replaceRoute) Undo() (Proposal, error) {
	restored, err := r.restored()
	if err != nil {
		return Proposal{}, err
	}
	p := Proposal{Root: r.dir}
	manifestChanges := r.manifestChanges(restored)
	old, err := r.openCopy()
	if len(manifestChanges) == 0 && (errors.Is(err, errNotOurs) || err == nil && old.stamp == nil && len(old.leftovers) == 0) {
		return p, nil
	}
	if err != nil {
		return Proposal{}, err
	}
	p.Summary = fmt.Sprintf("Removed %s and the replace that led to it.", old.path)

	source, _ := r.builds[0].With(restored...).Source(r.dep.Module)
	current := old.stamp != nil && old.stamp.Copy.Source == r.describe(source)
	if current {
		if p.Changes, err = r.sumChanges(restored, old.stamp.Copy.Sums); err != nil {
			return Proposal{}, err
		}
	}
	vendored, _, err := r.vendorChanges(restored, func(v *vendor, after gomod.Build) (change.Set, error) {
		if !current || !r.usesCopy(v.build) {
			return nil, nil
		}
		changes, err := v.follow(after, old.stamp, nil)
		current = !errors.Is(err, errOutdatedVendor)
		return changes, err
	})
	if err != nil {
		return Proposal{}, err
	}
	if !current && len(manifestChanges) > 0 {
		p.Notes = append(p.Notes, "The patch was not up to date. Run `go mod tidy`, and `go mod vendor` if you vendor.")
	}
	if foreign := old.foreign(); len(foreign) > 0 {
		p.Notes = append(p.Notes, fmt.Sprintf("Left in %s, because everyshard did not write it: %s.", old.path, graft.List(foreign)))
	}
	removal, err := old.changesTo(nil)
	for _, name := range old.missing() {
		// A killed run may have deleted the file, and left its directory.
		removal = append(removal, change.File{Path: old.path + "/" + name})
	}
	// The manifests come after what depends on them, so that a second run would still find all of that to do.
	p.Changes = slices.Concat(p.Changes, vendored, manifestChanges, removal)
	return p, err
}

func (r replaceRoute) Check(ctx context.Context) error {
	redirect, err := r.redirect()
	if err != nil {
		return err
	}
	old, err := r.openCopy()
	if err != nil {
		return err
	}
	if err := checkStamp(old.stamp); err != nil {
		return err
	}
	if made, pinned := old.stamp.Copy.Source, r.describe(redirect.source); made != pinned {
		return fmt.Errorf("stale: %s was made from %q, and the pin is now %q; run everyshard patch", old.path, made, pinned)
	}
	if missing := old.missing(); len(missing) > 0 {
		return fmt.Errorf("edited: %s lacks %s; run everyshard patch, and see that all of it is committed", old.path, graft.List(missing))
	}
	if changes := r.manifestChanges(redirect.edited); len(changes) > 0 {
		return fmt.Errorf("not in effect: %s does not replace every version of %s with %s; run everyshard patch", graft.List(changes.Paths()), r.dep.Module, old.path)
	}
	mod, err := gomod.ReadMod(r.copyDir())
	if err != nil {
		return err
	}
	if behind := r.builds[0].Behind(mod); len(behind) > 0 {
		return errors.New("not in effect: " + r.tidyAdvice(behind))
	}
	p, err := r.Patch(ctx)
	if err != nil {
		return err
	}
	if p.finish != nil && len(p.Changes) == 0 {
		return errors.New("not in effect: vendor/ is out of date; run everyshard patch")
	}
	return StaleIf(p.Changes)
}

func (r replaceRoute) tidyAdvice(behind []string) string {
	return fmt.Sprintf("%s now requires newer versions of %s. Run `go mod tidy`, and `go mod vendor` if you vendor.", r.dep.Module, graft.List(behind))
}

func (r replaceRoute) manifestChanges(edited []*gomod.Manifest) change.Set {
	var changes change.Set
	before := gomod.Build(r.manifests())
	for i, after := range before.With(edited...) {
		if !bytes.Equal(before[i].Data, after.Data) {
			changes = append(changes, change.File{Path: r.relative(after.Path), Before: change.Text(before[i].Data), After: change.Text(after.Data)})
		}
	}
	return changes
}

// sumChanges gives back to each go.sum the lines that `go mod tidy` dropped while the module was replaced.
func (r replaceRoute) sumChanges(restored []*gomod.Manifest, sums []string) (change.Set, error) {
	var changes change.Set
	for i, m := range r.manifests() {
		if m.Requires[r.dep.Module] == "" || bytes.Equal(m.Data, restored[i].Data) {
			continue
		}
		before, err := change.Read(os.DirFS(m.Dir()), m.SumFile())
		if err != nil {
			return nil, err
		}
		if after := change.Text(gomod.WithSums(before.Data, sums)); before.Exists && !before.Same(after) {
			changes = append(changes, change.File{Path: r.relative(filepath.Join(m.Dir(), m.SumFile())), Before: before, After: after})
		}
	}
	return changes, nil
}

// vendorChanges gathers what follow makes of each vendor directory, given its build as the edited
// manifests make it. It also returns the builds whose vendor directory is too outdated to edit.
func (r replaceRoute) vendorChanges(edited []*gomod.Manifest, follow func(*vendor, gomod.Build) (change.Set, error)) (all change.Set, outdated []gomod.Build, err error) {
	for _, build := range r.builds {
		var changes change.Set
		v, err := openVendor(r.dep, build)
		if err == nil && v != nil {
			changes, err = follow(v, build.With(edited...))
		}
		if errors.Is(err, errOutdatedVendor) {
			outdated = append(outdated, build.With(edited...))
		} else if err != nil {
			return nil, nil, err
		}
		all = append(all, changes.Under(r.relative(build.Dir()))...)
	}
	return all, outdated, nil
}

// revendor has the go command make the vendor directories of builds afresh.
func (r replaceRoute) revendor(ctx context.Context, builds []gomod.Build) error {
	var all change.Set
	for _, build := range builds {
		changes, err := freshVendor(ctx, build)
		if err != nil {
			return fmt.Errorf("cannot refresh vendor/, so nothing was changed: %w\nRun `everyshard patch --undo && go mod tidy && go mod vendor && everyshard patch`", err)
		}
		all = append(all, changes.Under(r.relative(build.Dir()))...)
	}
	return all.Apply(ctx, r.dir, nil)
}
