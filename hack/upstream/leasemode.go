package main

import (
	"maps"
	"path"
	"strings"

	"github.com/everyshard/everyshard/internal/patch/change"
	"github.com/everyshard/everyshard/internal/patch/graft"
)

// leaseMode is the files that Lease mode adds or changes, which are a commit of their own.
type leaseMode map[string]change.Content

// leaseModeCall is the one line that leads to the rest.
const leaseModeCall = "ctx = attach(ctx, leaseMode(client, logger, election, options.Group), hasLeaderElection)\n"

// holdBack takes them out of the commit that is being made.
func (l leaseMode) holdBack(t *tree) {
	for name, content := range t.pending {
		if path.Dir(name) == graft.Destination("internal/injected/leases") || strings.HasPrefix(path.Base(name), "leasemode") {
			l[name] = content
			delete(t.pending, name)
		}
	}
	install := graft.Destination("internal/injected/knative/install.go")
	l[install] = t.pending[install]
	t.replace(install, leaseModeCall, "")
}

func (l leaseMode) add(t *tree) { maps.Copy(t.pending, l) }
