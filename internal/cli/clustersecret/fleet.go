package clustersecret

import (
	"strings"

	"github.com/everyshard/everyshard/sharding"
)

// App is what matters here of an Application. A valid destination has a Server or a ClusterName, not both.
type App struct {
	Namespace, Name, Server, ClusterName string
}

// Fleet is the clusters and the Applications of one Argo CD.
type Fleet struct {
	Clusters      []sharding.Cluster
	Apps          []App
	registered    map[string]bool
	serversByName map[string][]string
}

// NewFleet indexes the clusters.
func NewFleet(clusters []sharding.Cluster, apps []App) Fleet {
	f := Fleet{clusters, apps, map[string]bool{}, map[string][]string{}}
	for _, cluster := range clusters {
		f.registered[cluster.Server] = true
		f.serversByName[cluster.Name] = append(f.serversByName[cluster.Name], cluster.Server)
	}
	return f
}

// Assign gives each cluster its shard.
func (f Fleet) Assign(algorithm sharding.Algorithm, replicas int) (*sharding.Assignment, error) {
	apps := make([]sharding.App, len(f.Apps))
	for i, app := range f.Apps {
		apps[i] = sharding.App{Namespace: app.Namespace, Name: app.Name, Server: app.Server}
	}
	return sharding.Assign(algorithm, replicas, f.Clusters, apps)
}

// Resolve returns the server of an app's destination, as Argo CD finds it.
func (f Fleet) Resolve(app App) (server string, ok bool) {
	if named := f.serversByName[app.ClusterName]; app.Server == "" && len(named) == 1 {
		return named[0], true
	}
	if server = strings.TrimRight(app.Server, "/"); app.Server != "" && app.ClusterName == "" && f.registered[server] {
		return server, true
	}
	return "", false
}

// CountApps counts the apps aimed at each server. A stray app's destination does not resolve.
func (f Fleet) CountApps() (byServer map[string]int, stray int) {
	byServer = map[string]int{}
	for _, app := range f.Apps {
		if server, ok := f.Resolve(app); ok {
			byServer[server]++
		} else {
			stray++
		}
	}
	return byServer, stray
}
