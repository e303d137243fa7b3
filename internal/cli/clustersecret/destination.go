package clustersecret

import (
	"strings"

	"github.com/everyshard/everyshard/sharding"
)

// Destinations resolves those of Applications as Argo CD does. The zero value knows no cluster.
type Destinations struct {
	registered    map[string]bool
	serversByName map[string][]string
}

// Add makes a cluster known.
func (d *Destinations) Add(cluster sharding.Cluster) {
	if d.registered == nil {
		d.registered, d.serversByName = map[string]bool{}, map[string][]string{}
	}
	d.registered[cluster.Server] = true
	d.serversByName[cluster.Name] = append(d.serversByName[cluster.Name], cluster.Server)
}

// Resolve returns the server of a destination, which must have a server or a cluster's name, and not both.
func (d *Destinations) Resolve(server, name string) (resolved string, ok bool) {
	if named := d.serversByName[name]; server == "" && len(named) == 1 {
		return named[0], true
	}
	resolved = strings.TrimRight(server, "/")
	return resolved, server != "" && name == "" && d.registered[resolved]
}
