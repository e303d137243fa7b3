package route

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/everyshard/everyshard/internal/patch/change"
	"github.com/everyshard/everyshard/internal/patch/gomod"
	"github.com/everyshard/everyshard/internal/patch/graft"
)

// An existingCopy is what is at the place of the copy. It is ours, or empty.
type existingCopy struct {
	// path leads to tree from the project's directory.
	path string
	tree fs.FS
	// stamp is nil if there is no copy.
	stamp *graft.Stamp
	// files lists every file there, ours or not.
	files []string
	// leftovers are the temporary files of a run that was killed. They are not among files.
	leftovers []string
}

var errNotOurs = errors.New("everyshard did not write it")

func (p *project) openCopy() (existingCopy, error) {
	c := existingCopy{path: p.copyPath(), tree: os.DirFS(p.copyDir())}
	all, err := listFiles(c.tree, nil)
	if err != nil {
		return c, fmt.Errorf("cannot read %s: %w", c.path, err)
	}
	c.files = slices.DeleteFunc(slices.Clone(all), change.IsScratch)
	c.leftovers = without(all, c.files)
	if c.stamp, err = graft.ReadStamp(c.tree); err != nil {
		return c, fmt.Errorf("%s: %w", c.path, err)
	}
	if len(c.files) > 0 && (c.stamp == nil || c.stamp.Copy == nil) {
		return c, fmt.Errorf("%[1]s exists, and %[2]w; move it away or, if it is your fork, patch it in place with `everyshard patch %[1]s`", c.path, errNotOurs)
	}
	if c.stamp != nil {
		if err := c.stamp.Unedited(c.tree); err != nil {
			return c, fmt.Errorf("%s: %w", c.path, err)
		}
	}
	return c, nil
}

// ours lists the files that the stamp accounts for, there or not, with the stamp itself.
func (c existingCopy) ours() []string {
	if c.stamp == nil {
		return nil
	}
	return append(slices.Sorted(maps.Keys(c.stamp.Files())), graft.StampFile)
}

func (c existingCopy) missing() []string { return without(c.ours(), c.files) }

func (c existingCopy) foreign() []string { return without(c.files, c.ours()) }

func without(paths, others []string) []string {
	others = slices.Sorted(slices.Values(others))
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		_, found := slices.BinarySearch(others, path)
		return found
	})
}

// changesTo returns what turns the copy into one with the wanted files, if any.
func (c existingCopy) changesTo(want map[string]change.Content) (change.Set, error) {
	all := map[string]change.Content{}
	for _, name := range slices.Concat(c.ours(), c.leftovers) {
		all[name] = change.Content{}
	}
	maps.Copy(all, want)
	changes, err := change.To(c.tree, all)
	return changes.Under(c.path), err
}

// A patchedCopy is the copy as it should be.
type patchedCopy struct {
	files map[string]change.Content
	stamp *graft.Stamp
	mod   *gomod.Manifest
}

func (p *project) makeCopy(ctx context.Context, source gomod.Source, old existingCopy) (patchedCopy, error) {
	origin := &graft.Copy{Source: p.describe(source), Files: map[string]string{}}
	dir, err := p.fetch(ctx, source, old, origin)
	if err != nil {
		return patchedCopy{}, err
	}
	mod, err := gomod.ReadMod(dir)
	if err != nil {
		return patchedCopy{}, fmt.Errorf("cannot copy %s from %s: %w", p.dep.Module, origin.Source, err)
	}
	tree := os.DirFS(dir)
	names, err := listFiles(tree, func(name string) bool { return gomod.IsOutside(tree, name) && !p.dep.keepsAtRoot(tree, name) })
	if err != nil {
		return patchedCopy{}, err
	}
	if dir == p.copyDir() {
		names = old.ours()
	}

	d, err := graft.Unpatched(tree)
	if err != nil {
		return patchedCopy{}, err
	}
	stamp, err := p.dep.Target(Tree{Go: mod.Go}).Apply(d)
	if err != nil {
		return patchedCopy{}, fmt.Errorf("cannot patch %s: %w", origin.Source, err)
	}
	files := map[string]change.Content{}
	for _, name := range slices.AppendSeq(names, maps.Keys(stamp.Added)) {
		if files[name], err = d.Read(name); err != nil {
			return patchedCopy{}, err
		}
	}
	files[gitignoreFile] = change.Text(append(change.LF(upstreamRules(files[gitignoreFile]).Data), gitignore...))
	for name, content := range files {
		if _, added := stamp.Added[name]; content.Exists && !added {
			origin.Files[name] = graft.Digest(content.Data)
		}
	}
	stamp.Copy = origin
	files[graft.StampFile], err = stamp.Content()
	return patchedCopy{files, stamp, mod}, err
}

// fetch returns a directory that holds the source, and fills in the origin's
// sums. A whole copy of the same version serves, and spares the download.
func (p *project) fetch(ctx context.Context, source gomod.Source, old existingCopy, origin *graft.Copy) (string, error) {
	if source.Dir != "" {
		return source.Dir, nil
	}
	var known []string
	if old.stamp != nil && old.stamp.Copy.Source == origin.Source {
		if origin.Sums = old.stamp.Copy.Sums; len(old.missing()) == 0 {
			return p.copyDir(), nil
		}
		known = slices.Clone(origin.Sums)
	}
	for _, m := range p.manifests() {
		sums, err := change.Read(os.DirFS(m.Dir()), m.SumFile())
		if err != nil {
			return "", err
		}
		known = append(known, string(sums.Data))
	}
	dir, sums, err := p.builds[0].Download(ctx, source.Module, []byte(strings.Join(known, "\n")))
	origin.Sums = sums
	return dir, err
}

// listFiles lists the files of a tree, and the symbolic links that lead to
// files, except what skip names. A missing tree has none.
func listFiles(tree fs.FS, skip func(name string) bool) ([]string, error) {
	var names []string
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case name == "." && errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil || name == ".":
			return err
		case skip != nil && skip(name):
			if entry.IsDir() {
				return filepath.SkipDir
			}
		default:
			if info, err := fs.Stat(tree, name); err == nil && info.Mode().IsRegular() {
				names = append(names, name)
			}
		}
		return nil
	})
	return names, err
}
