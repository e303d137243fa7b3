package sharding

import "strings"

// Directory finds an app's cluster, as Argo CD does. It is immutable.
type Directory struct {
	registered map[string]bool
	// serverByName has "" for a name that several clusters have.
	serverByName map[string]string
}

// NewDirectory indexes the clusters.
func NewDirectory(clusters []Cluster) Directory {
	d := Directory{make(map[string]bool, len(clusters)), make(map[string]string, len(clusters))}
	for i := range clusters {
		name, server := clusters[i].Name, clusters[i].Server
		d.registered[server] = true
		if _, taken := d.serverByName[name]; taken {
			server = ""
		}
		d.serverByName[name] = server
	}
	return d
}

// Resolve returns the Server of the cluster that an app is aimed at. It finds none for an
// app with both a Server and a ClusterName, or with a ClusterName that several clusters have.
func (d Directory) Resolve(app App) (server string, found bool) {
	switch {
	case (app.Server == "") == (app.ClusterName == ""):
	case app.Server == "":
		server = d.serverByName[app.ClusterName]
	case d.registered[strings.TrimRight(app.Server, "/")]:
		server = strings.TrimRight(app.Server, "/")
	}
	return server, server != ""
}

// Count returns the number of apps aimed at each Server. Those for which it finds no cluster are counted under "".
func (d Directory) Count(apps []App) map[string]int {
	counts := make(map[string]int, len(d.registered))
	for i := range apps {
		server, _ := d.Resolve(apps[i])
		counts[server]++
	}
	return counts
}
