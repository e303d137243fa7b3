package planclusters

import (
	"fmt"
	"maps"
	"slices"
	"strings"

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
	// Apps is left out unless it is asked for.
	Apps []App `json:"apps,omitempty"`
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
	// Split means that its apps are spread over all shards. Shard has them while they cannot be.
	Split bool `json:"split,omitempty"`
	// Weight is the value of its annotation everyshard/weight.
	Weight string `json:"weight,omitempty"`
}

// App is an Application, and the shard that works on it.
type App struct {
	// Name has its namespace too, if the input does.
	Name string `json:"name"`
	// Server is empty if its destination is no known cluster.
	Server string `json:"server"`
	Shard  int    `json:"shard"`
	// Skipped means that its cluster is.
	Skipped bool `json:"skipped,omitempty"`
}

// Shard is the load of one replica. It leaves out the skipped clusters, and has each split one.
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
	fleet := clustersecret.Fleet{Clusters: plain, Apps: slices.Collect(maps.Values(inventory.applications))}
	var before *sharding.Assignment
	if from != nil {
		var err error
		if before, err = assign(fleet, clusters, *from); err != nil {
			return nil, err
		}
		if fleet.Plan, err = planAfter(fleet, *from, layout); err != nil {
			return nil, err
		}
	}
	assignment, err := assign(fleet, clusters, layout)
	if err != nil {
		return nil, err
	}
	result := &Result{Layout: layout, From: from, Clusters: make([]Cluster, len(clusters)), Shards: make([]Shard, max(1, layout.Replicas))}
	apps := result.placeApps(fleet, assignment)
	result.placeClusters(clusters, assignment, apps)
	result.Warnings = append([]string{}, slices.Concat(inventory.passedOver, faults, inventory.warnings(clusters, layout, assignment, apps[""]), fleet.SuggestSplits(layout.Replicas))...)

	if from != nil {
		result.Moves = []Move{}
		for i, c := range result.Clusters {
			if shard, _ := before.Shard(clusters[i].Server); shard != c.Shard && !c.Skipped && (!c.Split || !before.Split(clusters[i].Server)) {
				result.Moves = append(result.Moves, Move{ID: c.ID, Name: c.Name, Server: c.Server, From: shard, To: c.Shard})
			}
		}
	}
	return result, nil
}

// planAfter returns the plan that a balanced fleet goes on to when it is scaled, or nil for any other change.
func planAfter(fleet clustersecret.Fleet, from, to Layout) (*sharding.Plan, error) {
	if from.Algorithm != sharding.Balanced || to.Algorithm != sharding.Balanced || from.Replicas == to.Replicas {
		return nil, nil
	}
	first, err := sharding.Rebalance(sharding.Plan{}, from.Replicas, fleet.Clusters, fleet.Apps)
	if err != nil {
		return nil, err
	}
	next, err := sharding.Rebalance(first.Plan, to.Replicas, fleet.Clusters, fleet.Apps)
	return &next.Plan, err
}

// placeApps returns the number of apps aimed at each server, and under "" at none.
func (r *Result) placeApps(fleet clustersecret.Fleet, assignment *sharding.Assignment) map[string]int {
	directory, partShards := sharding.NewDirectory(fleet.Clusters), sharding.DealParts(len(r.Shards))
	for _, app := range fleet.Apps {
		placed := App{Name: qualified(app.Namespace, app.Name)}
		if server, found := directory.Resolve(app); found {
			placed.Server, placed.Skipped = sharding.RedactServer(server), assignment.Skipped(server)
			if placed.Shard, _ = assignment.Shard(server); assignment.Split(server) {
				placed.Shard = partShards[app.Part()]
			}
		}
		if r.Apps = append(r.Apps, placed); !placed.Skipped {
			r.Shards[placed.Shard].Apps++
		}
	}
	slices.SortFunc(r.Apps, func(a, b App) int { return strings.Compare(a.Name, b.Name) })
	return directory.Count(fleet.Apps)
}

func (r *Result) placeClusters(clusters []registration, assignment *sharding.Assignment, apps map[string]int) {
	for i := range r.Shards {
		r.Shards[i].Shard = i
	}
	groupSizes, counted := make(map[string]int, len(clusters)), make(map[string]bool, len(clusters))
	for _, c := range clusters {
		groupSizes[sharding.CanonicalServer(c.Server)]++
	}
	for i, c := range clusters {
		shard, _ := assignment.Shard(c.Server)
		canonical := sharding.CanonicalServer(c.Server)
		r.Clusters[i] = Cluster{
			ID: c.ID, Name: sharding.RedactServer(c.Name), Server: sharding.RedactServer(c.Server), Shard: shard,
			Secret: c.secret, Pin: c.Shard, Weight: c.Weight,
			Duplicate: groupSizes[canonical] > 1, Skipped: assignment.Skipped(c.Server), Split: assignment.Split(c.Server),
		}
		if c.Server != "" {
			r.Clusters[i].Apps = apps[c.Server]
		}
		if r.Clusters[i].Skipped {
			continue
		}
		loaded := r.Shards[shard : shard+1]
		if r.Clusters[i].Split {
			loaded = r.Shards[:min(len(r.Shards), sharding.Parts)]
		}
		for s := range loaded {
			if loaded[s].Clusters++; !counted[canonical] {
				loaded[s].Servers++
			}
		}
		counted[canonical] = true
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
			"read the live Secrets with kubectl get, or use %s, %s or %s, which need no UID",
			layout.Algorithm, unidentified[0], len(unidentified), sharding.Balanced, sharding.RendezvousURL, sharding.LegacyURL)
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
	unnamespaced := func(app sharding.App) bool { return app.Namespace == "" }
	if slices.ContainsFunc(clusters, func(c registration) bool { return assignment.Split(c.Server) }) && slices.ContainsFunc(slices.Collect(maps.Values(in.applications)), unnamespaced) {
		warnings = append(warnings, "a split cluster's Applications are placed by namespace and name, and some have no namespace: add it, or their live shards will differ from these")
	}
	if strayApps > 0 {
		warnings = append(warnings, fmt.Sprintf("Applications whose destination matches no cluster, or several, go to shard 0 (%d in all)", strayApps))
	}
	return warnings
}
