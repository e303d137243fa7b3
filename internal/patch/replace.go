package patch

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
	"github.com/everyshard/everyshard/internal/patch/knative"
)

// replaceRoute keeps a patched copy of knative.dev/pkg in the project, and points a replace directive at it.
type replaceRoute struct{ *project }

func (r replaceRoute) patch(ctx context.Context) (proposal, error) {
	redirect, err := r.redirect()
	if err != nil {
		return proposal{}, err
	}
	old, err := r.openCopy()
	if err != nil {
		return proposal{}, err
	}
	next, err := r.makeCopy(ctx, redirect.source, old)
	if err != nil {
		return proposal{}, err
	}
	if extra := slices.DeleteFunc(old.foreign(), func(name string) bool {
		return !strings.HasSuffix(name, ".go") && !next.files[name].Exists
	}); len(extra) > 0 {
		return proposal{}, fmt.Errorf("%s: edited: everyshard did not write %s; move that away", copyPath, graft.List(extra))
	}
	changes, err := old.changesTo(next.files)
	if err != nil {
		return proposal{}, err
	}

	p := proposal{root: r.dir, changes: append(changes, r.manifestChanges(redirect.edited)...)}
	p.Summary = fmt.Sprintf("Patched %s into %s, with a replace in %s.\nCommit the changes, and build as usual.",
		next.stamp.Copy.Source, copyPath, strings.Join(r.names(redirect.edited), " and "))
	p.Notes = redirect.notes
	if isIgnored(ctx, r.dir, copyPath) {
		p.Notes = append(p.Notes, fmt.Sprintf("git ignores %[1]s, so a fresh clone will not build. Run `git add --force %[1]s`, or everyshard patch before each build.", copyPath))
	}
	behind := r.builds[0].Behind(next.mod)
	if len(behind) > 0 {
		p.Notes = append(p.Notes, tidyAdvice(behind))
	}

	sameUpstream := old.stamp != nil && maps.Equal(old.stamp.Copy.Files, next.stamp.Copy.Files)
	var outdated []gomod.Build
	err = r.eachVendor(redirect.edited, func(v *vendor, after gomod.Build) error {
		if !r.usesCopy(after) {
			return nil
		}
		changes, err := change.Set(nil), errOutdatedVendor
		if sameUpstream || !r.usesCopy(v.build) {
			changes, err = v.follow(after, old.stamp, true)
		}
		if errors.Is(err, errOutdatedVendor) {
			outdated = append(outdated, after)
			return nil
		}
		p.changes = append(p.changes, changes.Under(r.relative(v.build.Dir()))...)
		return err
	})
	if len(outdated) > 0 && len(behind) == 0 {
		p.finish = func() error { return r.revendor(ctx, outdated) }
		p.Notes = append(p.Notes, "vendor/ was made afresh. If you keep patches of your own to it, apply them again.")
	}
	return p, err
}

func (r replaceRoute) undo() (proposal, error) {
	restored, err := r.restored()
	if err != nil {
		return proposal{}, err
	}
	p := proposal{root: r.dir}
	manifestChanges := r.manifestChanges(restored)
	old, err := r.openCopy()
	if len(manifestChanges) == 0 && (errors.Is(err, errNotOurs) || err == nil && old.stamp == nil && len(old.leftovers) == 0) {
		return p, nil
	}
	if err != nil {
		return proposal{}, err
	}
	p.Summary = fmt.Sprintf("Removed %s and the replace that led to it.", copyPath)

	source, _ := r.builds[0].With(restored...).Source(knative.Module)
	current := old.stamp != nil && old.stamp.Copy.Source == r.describe(source)
	if current {
		sums, err := r.sumChanges(restored, old.stamp.Copy.Sums)
		if err != nil {
			return proposal{}, err
		}
		p.changes = append(p.changes, sums...)
	}
	if err := r.eachVendor(restored, func(v *vendor, after gomod.Build) error {
		if !current || !r.usesCopy(v.build) {
			return nil
		}
		changes, err := v.follow(after, old.stamp, false)
		if errors.Is(err, errOutdatedVendor) {
			current = false
			return nil
		}
		p.changes = append(p.changes, changes.Under(r.relative(v.build.Dir()))...)
		return err
	}); err != nil {
		return proposal{}, err
	}
	if !current && len(manifestChanges) > 0 {
		p.Notes = append(p.Notes, "The patch was not up to date. Run `go mod tidy`, and `go mod vendor` if you vendor.")
	}
	if foreign := old.foreign(); len(foreign) > 0 {
		p.Notes = append(p.Notes, fmt.Sprintf("Left in %s, because everyshard did not write it: %s.", copyPath, graft.List(foreign)))
	}
	removal, err := old.changesTo(nil)
	for _, name := range old.missing() {
		// A killed run may have deleted the file, and left its directory.
		removal = append(removal, change.File{Path: copyPath + "/" + name})
	}
	// The manifests come after what depends on them, so that a second run would still find all of that to do.
	p.changes = slices.Concat(p.changes, manifestChanges, removal)
	return p, err
}

func (r replaceRoute) check(ctx context.Context) error {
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
		return fmt.Errorf("stale: %s was made from %q, and the pin is now %q; run everyshard patch", copyPath, made, pinned)
	}
	if missing := old.missing(); len(missing) > 0 {
		return fmt.Errorf("edited: %s lacks %s; run everyshard patch, and see that all of it is committed", copyPath, graft.List(missing))
	}
	if changes := r.manifestChanges(redirect.edited); len(changes) > 0 {
		return fmt.Errorf("not in effect: %s does not replace every version of %s with %s; run everyshard patch", graft.List(changes.Paths()), knative.Module, copyPath)
	}
	mod, err := gomod.ReadMod(r.copyDir())
	if err != nil {
		return err
	}
	if behind := r.builds[0].Behind(mod); len(behind) > 0 {
		return errors.New("not in effect: " + tidyAdvice(behind))
	}
	p, err := r.patch(ctx)
	if err != nil {
		return err
	}
	if p.finish != nil && len(p.changes) == 0 {
		return errors.New("not in effect: vendor/ is out of date; run everyshard patch")
	}
	return staleIf(p.changes)
}

func tidyAdvice(behind []string) string {
	return fmt.Sprintf("%s now requires newer versions of %s. Run `go mod tidy`, and `go mod vendor` if you vendor.", knative.Module, graft.List(behind))
}

func (r replaceRoute) names(manifests []*gomod.Manifest) []string {
	var names []string
	for _, m := range manifests {
		names = append(names, r.relative(m.Path))
	}
	return names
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
		if m.Requires[knative.Module] == "" || bytes.Equal(m.Data, restored[i].Data) {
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

// eachVendor visits the vendor directories, each with its build as the edited manifests make it.
func (r replaceRoute) eachVendor(edited []*gomod.Manifest, visit func(v *vendor, after gomod.Build) error) error {
	for _, build := range r.builds {
		v, err := openVendor(build)
		if err == nil && v != nil {
			err = visit(v, build.With(edited...))
		}
		if err != nil {
			return err
		}
	}
	return nil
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
