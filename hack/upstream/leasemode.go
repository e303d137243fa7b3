package main

import (
	"bytes"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/everyshard/everyshard/internal/patch/change"
	"github.com/everyshard/everyshard/internal/patch/graft"
)

// leaseMode is the files that Lease mode adds or changes, which are a commit of their own.
type leaseMode map[string]change.Content

// leaseModeCall is the one line that leads to the rest.
const leaseModeCall = "ctx = attach(ctx, leaseMode(client, logger, election, options.Group), hasLeaderElection)\n"

// holdBack takes that line and the adapter's file out of the commit that is being made, and then each package that nothing imports.
func (l leaseMode) holdBack(t *tree) {
	install, adapter := graft.Destination("internal/injected/knative/install.go"), graft.Destination("internal/injected/knative/leasemode.go")
	l[install], l[adapter] = t.pending[install], t.pending[adapter]
	t.replace(install, leaseModeCall, "")
	delete(t.pending, adapter)

	for size := 0; size != len(t.pending); {
		size = len(t.pending)
		for name, content := range t.pending {
			if strings.HasPrefix(name, graft.InjectedDir+"/") && !t.imports(packageOf(name)) {
				l[name] = content
				delete(t.pending, name)
			}
		}
	}
}

func (l leaseMode) add(t *tree) { maps.Copy(t.pending, l) }

// imports reports whether a file of the commit that is being made imports a directory. Tests do not count.
func (t *tree) imports(dir string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(t.pending)), func(name string) bool {
		return graft.IsSource(name) && bytes.Contains(t.pending[name].Data, []byte("/"+dir+`"`))
	})
}

// packageOf returns the directory of the package that a source, a test or a test's data belongs to.
func packageOf(name string) string {
	if dir, _, isData := strings.Cut(name, "/testdata/"); isData {
		return dir
	}
	return path.Dir(name)
}
