package gomod

import (
	"maps"
	"path/filepath"
	"slices"

	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"
)

// A Build is the manifests that the go command reads together: a go.mod alone,
// or a go.work followed by the go.mod of each module that it uses.
type Build []*Manifest

// ReadWorkspace reads the build of a go.work file.
func ReadWorkspace(path string) (Build, error) {
	work, err := (&Manifest{Path: path, workspace: true}).read()
	if err != nil {
		return nil, err
	}
	build := Build{work}
	for _, dir := range work.Uses {
		mod, err := ReadMod(dir)
		if err != nil {
			return nil, err
		}
		build = append(build, mod)
	}
	return build, nil
}

// Dir returns the directory that holds the build's vendor directory, if it has one.
func (b Build) Dir() string { return b[0].Dir() }

// IsWorkspace reports whether the build has a go.work.
func (b Build) IsWorkspace() bool { return b[0].workspace }

// With returns the build with edited manifests in place of its own of the same paths.
func (b Build) With(edited ...*Manifest) Build {
	next := slices.Clone(b)
	for _, m := range edited {
		if i := slices.IndexFunc(next, func(old *Manifest) bool { return old.Path == m.Path }); i >= 0 {
			next[i] = m
		}
	}
	return next
}

// Pin returns the version of a module that the build requires, or "".
func (b Build) Pin(path string) string {
	var pin string
	for _, m := range b {
		pin = later(pin, m.Requires[path])
	}
	return pin
}

func later(a, b string) string { return slices.MaxFunc([]string{a, b}, semver.Compare) }

// Behind lists the modules that the build pins lower than dependency requires.
func (b Build) Behind(dependency *Manifest) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(dependency.Requires)), func(path string) bool {
		pin := b.Pin(path)
		return pin == "" || semver.Compare(pin, dependency.Requires[path]) >= 0
	})
}

// A Source is where the code of a module comes from: a directory, or else a module version.
type Source struct {
	// Dir is absolute.
	Dir    string
	Module module.Version
}

// Source returns where the build takes a module from, and false if it does not require it.
func (b Build) Source(path string) (Source, bool) {
	pinned := module.Version{Path: path, Version: b.Pin(path)}
	switch to, by := b.replacement(pinned); {
	case by == nil:
		return Source{Module: pinned}, pinned.Version != ""
	case to.Version == "":
		return Source{Dir: by.abs(to.Path)}, pinned.Version != ""
	default:
		return Source{Module: to}, pinned.Version != ""
	}
}

// replacement returns what takes the place of old, and the manifest that says so, or nil.
func (b Build) replacement(old module.Version) (module.Version, *Manifest) {
	for _, m := range b {
		for _, match := range []module.Version{old, {Path: old.Path}} {
			if r := m.directive(match); r != nil {
				return r.New, m
			}
		}
	}
	return module.Version{}, nil
}

// vendoredReplacement returns the replacement of old as modules.txt writes it, or "".
func (b Build) vendoredReplacement(old module.Version) string {
	switch to, by := b.replacement(old); {
	case by == nil:
		return ""
	case to.Version != "":
		return to.Path + " " + to.Version
	case by == b[0] || filepath.IsAbs(to.Path):
		return to.Path
	default:
		return DirPath(b.Dir(), by.abs(to.Path))
	}
}
