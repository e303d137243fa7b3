package planclusters

import (
	"fmt"
	"maps"
	"slices"

	"github.com/everyshard/everyshard/internal/cli/clustersecret"
	"github.com/everyshard/everyshard/sharding"
)

// Layout is how clusters are sharded.
type Layout struct {
	Algorithm sharding.Algorithm `json:"algorithm"`
	Replicas  int                `json:"replicas"`
}

// Result is the shard of each cluster. Its servers and names have passed through sharding.RedactServer.
type Result struct {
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

// Make assigns the inventory's clusters. If from is not nil, the result also says what moves.
func Make(inventory *Inventory, layout Layout, from *Layout) (*Result, error) {
	clusters, faults := inventory.registrations()
	plain := make([]sharding.Cluster, len(clusters))
	for i, c := range clusters {
		plain[i] = c.Cluster
	}
	fleet := clustersecret.NewFleet(plain, slices.Collect(maps.Values(inventory.applications)))
	assignment, err := assign(fleet, clusters, layout)
	if err != nil {
		return nil, err
	}
	result := &Result{Layout: layout, From: from, Clusters: make([]Cluster, len(clusters)), Shards: make([]Shard, max(1, layout.Replicas))}
	apps, strayApps := fleet.CountApps()
	result.fill(clusters, assignment, apps)
	result.Shards[0].Apps += strayApps
	result.Warnings = append([]string{}, slices.Concat(inventory.passedOver, faults, inventory.warnings(clusters, layout, assignment, strayApps))...)

	if from != nil {
		before, err := assign(fleet, clusters, *from)
		if err != nil {
			return nil, err
		}
		result.Moves = []Move{}
		for i, c := range result.Clusters {
			if shard, _ := before.Shard(clusters[i].Server); shard != c.Shard {
				result.Moves = append(result.Moves, Move{ID: c.ID, Name: c.Name, Server: c.Server, From: shard, To: c.Shard})
			}
		}
	}
	return result, nil
}

func (r *Result) fill(clusters []registration, assignment *sharding.Assignment, apps map[string]int) {
	for i := range r.Shards {
		r.Shards[i].Shard = i
	}
	groupSizes := make(map[string]int, len(clusters))
	for _, c := range clusters {
		groupSizes[sharding.CanonicalServer(c.Server)]++
	}
	for i, c := range clusters {
		shard, _ := assignment.Shard(c.Server)
		r.Shards[shard].Clusters++
		r.Clusters[i] = Cluster{
			ID: c.ID, Name: sharding.RedactServer(c.Name), Server: sharding.RedactServer(c.Server), Shard: shard,
			Secret: c.secret, Pin: c.Shard, Apps: apps[c.Server],
			Duplicate: groupSizes[sharding.CanonicalServer(c.Server)] > 1, Skipped: assignment.Skipped(c.Server),
		}
	}
	for server := range groupSizes {
		shard, _ := assignment.Shard(server)
		r.Shards[shard].Servers++
	}
	for server, count := range apps {
		shard, _ := assignment.Shard(server)
		r.Shards[shard].Apps += count
	}
}

func assign(fleet clustersecret.Fleet, registrations []registration, layout Layout) (*sharding.Assignment, error) {
	var unidentified []string
	for _, c := range registrations {
		if c.ID == "" && c.secret != "" && layout.needsID(c.Cluster) {
			unidentified = append(unidentified, c.secret)
		}
	}
	if len(unidentified) > 0 {
		return nil, fmt.Errorf("%s places a cluster by its Secret's UID, and metadata.uid is missing from Secret %q (%d in all): "+
			"read the live Secrets with kubectl get, or use %s or %s, which need no UID",
			layout.Algorithm, unidentified[0], len(unidentified), sharding.RendezvousURL, sharding.LegacyURL)
	}
	return fleet.Assign(layout.Algorithm, layout.Replicas)
}

// needsID reports whether any shard depends on the cluster's ID. Only under
// Legacy does a pinned cluster's ID leave the others alone.
func (l Layout) needsID(c sharding.Cluster) bool {
	pinned := c.Shard != nil && *c.Shard >= 0 && *c.Shard < int64(l.Replicas)
	return l.Replicas > 1 && l.Algorithm.UsesIDs() && (l.Algorithm != sharding.Legacy || !pinned)
}

func (in *Inventory) warnings(clusters []registration, layout Layout, assignment *sharding.Assignment, strayApps int) []string {
	var warnings []string
	namespaces := map[string]bool{in.settingsNamespace: true}
	unidentified := make(map[string]bool) // By redacted canonical server.
	for _, c := range clusters {
		namespaces[c.namespace] = true
		if c.ID == "" && c.Shard != nil {
			unidentified[sharding.RedactServer(sharding.CanonicalServer(c.Server))] = true
		}
	}
	for _, warning := range assignment.Warnings() {
		if warning.Kind == sharding.ConflictingPin && unidentified[warning.Server] {
			warning.Message += "; the pin of the Secret with the lowest UID wins, and a UID is missing from the input, so the live winner may differ"
		}
		warnings = append(warnings, warning.Message)
	}

	if len(in.secrets) == 0 {
		warnings = append(warnings, "no Secret has the label "+clustersecret.Selector)
	}
	if len(in.generators) > 0 {
		warnings = append(warnings, fmt.Sprintf("%s is not read, nor is any other object from which an operator makes a cluster Secret (%d in all): if the input lacks those Secrets, read the live ones with kubectl",
			slices.Min(in.generators), len(in.generators)))
	}
	if delete(namespaces, ""); len(namespaces) > 1 {
		warnings = append(warnings, fmt.Sprintf("the input has cluster Secrets or argocd-cm from the namespaces %q, but one Argo CD reads only its own: give one namespace at a time",
			slices.Sorted(maps.Keys(namespaces))))
	}
	if layout.Algorithm.UsesApps() && layout.Replicas > 1 && len(in.applications) == 0 {
		warnings = append(warnings, fmt.Sprintf("%s depends on the Applications, and the input has none: include them, or the live shards may differ from these", layout.Algorithm))
	}
	if strayApps > 0 {
		warnings = append(warnings, fmt.Sprintf("Applications whose destination matches no cluster, or several, go to shard 0 (%d in all)", strayApps))
	}
	return warnings
}
