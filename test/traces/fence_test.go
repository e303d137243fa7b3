package traces

import (
	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/fence"
)

func newFence() *script {
	f := newClaimsFleet()
	shardOf, split, views := map[string]int{}, map[string]bool{}, map[string]fence.Assign{}

	// There are two shards. A mixed replica cannot tell that all pods have one template, so another shard may be unpatched.
	// A cluster has two parts, but an early replica is of release 0.2.0, and knows none.
	f.define("start NEW-NAME [shard=NUMBER] [mixed] [failover] [early] [container=WORD]", func(a arguments) {
		name := a.words[0]
		views[name] = fence.Assign{Shard: a.number("shard", 0), Shards: 2, ShardOf: shardOf, Split: split, AllPatched: !a.has("mixed"), PartShards: []int{0, 1}}
		parts := 2
		if a.has("early") {
			parts = 0
		}
		m := fence.New(claimsConfig(a, f.seed()), a.has("failover"), parts)
		f.start(name, engine[string, claims.Lease]{m.Step, shortLeaseName, m.DrainPatience()}, views[name])
	})
	// This gives each cluster its shard, in the view of every process or only of one. A cluster that is left out has been removed.
	// East may be split, and one process may have yet to fill its cache of east.
	f.define("assign [east=NUMBER] [west=NUMBER] [split] [cold=PROCESS] [only=PROCESS]", func(a arguments) {
		next := map[string]int{}
		for _, cluster := range []string{"east", "west"} {
			if a.has(cluster) {
				next[fence.Prefix+cluster] = a.number(cluster, 0)
			}
		}
		if !a.has("only") {
			shardOf, split = next, map[string]bool{fence.Prefix + "east": a.has("split")}
		}
		for _, p := range f.processes {
			if view := views[p.name]; !a.has("only") || a.options["only"] == p.name {
				view.ShardOf = next
				view.Split, view.Cold = map[string]bool{fence.Prefix + "east": a.has("split")}, map[string]bool{fence.Prefix + "east": a.options["cold"] == p.name}
				p.inputs = append(p.inputs, view)
			}
		}
	})
	return f.script
}
