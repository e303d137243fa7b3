package planclusters

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/everyshard/everyshard/sharding"
)

// Layout is how a fleet is sharded.
type Layout struct {
	Algorithm sharding.Algorithm `json:"algorithm"`
	Replicas  int                `json:"replicas"`
}

// Plan is the assignment of a fleet. Its servers and names have passed through sharding.RedactServer.
type Plan struct {
	Layout
	Clusters []Cluster `json:"clusters"`
	Shards   []Shard   `json:"shards"`
	// From is the layout compared with, if any, and Moves what differs from it.
	From     *Layout  `json:"from,omitempty"`
	Moves    []Move   `json:"moves,omitzero"`
	Warnings []string `json:"warnings"`
}

// Cluster is one Secret, or the implicit in-cluster entry.
type Cluster struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Server string `json:"server"`
	Shard  int    `json:"shard"`
	// Secret is its namespace and name.
	Secret string `json:"secret,omitempty"`
	// Pin is what the Secret asks for, followed or not.
	Pin *int64 `json:"pin,omitempty"`
	// Apps counts the Applications aimed at Server. Duplicates with the same spelling show the same ones.
	Apps int `json:"apps"`
	// Duplicate means that another cluster has the same canonical server.
	Duplicate bool `json:"duplicate,omitempty"`
	// Skipped means that no replica reconciles it.
	Skipped bool `json:"skipped,omitempty"`
}

// Shard is the load of one replica.
type Shard struct {
	Shard    int `json:"shard"`
	Clusters int `json:"clusters"`
	// Servers counts duplicates once.
	Servers int `json:"servers"`
	Apps    int `json:"apps"`
}

// Move is a cluster whose shard changes.
type Move struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Server string `json:"server"`
	From   int    `json:"from"`
	To     int    `json:"to"`
}

// Make assigns the fleet's clusters. If from is not nil, the plan also says what moves.
func Make(fleet *Fleet, layout Layout, from *Layout) (*Plan, error) {
	clusters := fleet.registrations()
	assignment, err := fleet.assign(clusters, layout)
	if err != nil {
		return nil, err
	}
	plan := &Plan{Layout: layout, From: from, Clusters: make([]Cluster, len(clusters)), Shards: make([]Shard, max(1, layout.Replicas))}
	apps, strayApps := fleet.countApps(clusters)
	plan.fill(clusters, assignment, apps)
	plan.Shards[0].Apps += strayApps
	plan.Warnings = fleet.warnings(clusters, layout, assignment, strayApps)

	if from != nil {
		before, err := fleet.assign(clusters, *from)
		if err != nil {
			return nil, err
		}
		plan.Moves = []Move{}
		for i, c := range plan.Clusters {
			if shard, _ := before.Shard(clusters[i].Server); shard != c.Shard {
				plan.Moves = append(plan.Moves, Move{ID: c.ID, Name: c.Name, Server: c.Server, From: shard, To: c.Shard})
			}
		}
	}
	return plan, nil
}

func (p *Plan) fill(clusters []registration, assignment *sharding.Assignment, apps map[string]int) {
	for i := range p.Shards {
		p.Shards[i].Shard = i
	}
	groupSizes := make(map[string]int, len(clusters))
	for _, r := range clusters {
		groupSizes[sharding.CanonicalServer(r.Server)]++
	}
	for i, r := range clusters {
		shard, _ := assignment.Shard(r.Server)
		p.Shards[shard].Clusters++
		p.Clusters[i] = Cluster{
			ID: r.ID, Name: sharding.RedactServer(r.Name), Server: sharding.RedactServer(r.Server), Shard: shard,
			Secret: r.secret, Pin: r.Shard, Apps: apps[r.Server],
			Duplicate: groupSizes[sharding.CanonicalServer(r.Server)] > 1, Skipped: assignment.Skipped(r.Server),
		}
	}
	for server := range groupSizes {
		shard, _ := assignment.Shard(server)
		p.Shards[shard].Servers++
	}
	for server, count := range apps {
		shard, _ := assignment.Shard(server)
		p.Shards[shard].Apps += count
	}
}

func (f *Fleet) assign(registrations []registration, layout Layout) (*sharding.Assignment, error) {
	clusters := make([]sharding.Cluster, len(registrations))
	var unidentified []string
	for i, r := range registrations {
		clusters[i] = r.Cluster
		if r.ID == "" && r.secret != "" && layout.needsID(r.Cluster) {
			unidentified = append(unidentified, r.secret)
		}
	}
	if len(unidentified) > 0 {
		return nil, fmt.Errorf("%s places a cluster by its Secret's UID, and metadata.uid is missing from Secret %q (%d in all): "+
			"read the live Secrets with `kubectl get secrets,applications -o yaml`, or use %s or %s, which need no UID",
			layout.Algorithm, unidentified[0], len(unidentified), sharding.RendezvousURL, sharding.LegacyURL)
	}
	apps := make([]sharding.App, 0, len(f.applications))
	for _, app := range f.applications {
		apps = append(apps, sharding.App{Namespace: app.Namespace, Name: app.Name, Server: app.Server})
	}
	return sharding.Assign(layout.Algorithm, layout.Replicas, clusters, apps)
}

// needsID reports whether any shard depends on the cluster's ID. Only under
// Legacy does a pinned cluster's ID leave the others alone.
func (l Layout) needsID(c sharding.Cluster) bool {
	pinned := c.Shard != nil && *c.Shard >= 0 && *c.Shard < int64(l.Replicas)
	return l.Replicas > 1 && l.Algorithm.UsesIDs() && (l.Algorithm != sharding.Legacy || !pinned)
}

// countApps resolves destinations as Argo CD does. A stray app's does not resolve.
func (f *Fleet) countApps(clusters []registration) (byServer map[string]int, stray int) {
	registered, serversByName := make(map[string]bool), make(map[string][]string)
	for _, r := range clusters {
		registered[r.Server] = true
		serversByName[r.Name] = append(serversByName[r.Name], r.Server)
	}
	byServer = make(map[string]int)
	for _, app := range f.applications {
		server := strings.TrimRight(app.Server, "/")
		switch named := serversByName[app.ClusterName]; {
		case app.Server != "" && app.ClusterName == "" && registered[server]:
			byServer[server]++
		case app.Server == "" && len(named) == 1:
			byServer[named[0]]++
		default:
			stray++
		}
	}
	return byServer, stray
}

func (f *Fleet) warnings(clusters []registration, layout Layout, assignment *sharding.Assignment, strayApps int) []string {
	warnings := []string{}
	namespaces := make(map[string]bool)
	unidentified := make(map[string]bool) // By redacted canonical server.
	for _, r := range clusters {
		warnings = append(warnings, r.warnings...)
		if r.namespace != "" {
			namespaces[r.namespace] = true
		}
		if r.ID == "" && r.Shard != nil {
			unidentified[sharding.RedactServer(sharding.CanonicalServer(r.Server))] = true
		}
	}
	for _, warning := range assignment.Warnings() {
		if warning.Kind == sharding.ConflictingPin && unidentified[warning.Server] {
			warning.Message += "; the lowest UID wins and a UID is missing here, so the live winner may differ"
		}
		warnings = append(warnings, warning.Message)
	}

	if len(f.secrets) == 0 {
		warnings = append(warnings, "no Secret has the label "+SecretSelector)
	}
	if len(f.generators) > 0 {
		warnings = append(warnings, fmt.Sprintf("%s and its like (%d in all) count only through the Secrets made from them: if those are not here, read the live ones with kubectl",
			slices.Min(f.generators), len(f.generators)))
	}
	if len(namespaces) > 1 {
		warnings = append(warnings, fmt.Sprintf("the Secrets are in the namespaces %q, but one Argo CD reads only its own: plan one namespace at a time",
			slices.Sorted(maps.Keys(namespaces))))
	}
	if layout.Algorithm.UsesApps() && layout.Replicas > 1 && len(f.applications) == 0 {
		warnings = append(warnings, fmt.Sprintf("%s depends on the Applications, and none was given: include them, or the live shards may differ", layout.Algorithm))
	}
	if strayApps > 0 {
		warnings = append(warnings, fmt.Sprintf("Applications whose destination is no single known cluster go to shard 0 (%d in all)", strayApps))
	}
	return warnings
}
