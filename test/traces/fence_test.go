package traces

import (
	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/fence"
)

func newFence() *script {
	f := newClaimsFleet()
	shardOf, views := map[string]int{}, map[string]fence.Assign{}

	// There are two shards. A mixed replica cannot tell that all pods have one template, so another shard may be unpatched.
	f.define("start NEW-NAME [shard=NUMBER] [mixed] [failover] [container=WORD]", func(a arguments) {
		name := a.words[0]
		views[name] = fence.Assign{Shard: a.number("shard", 0), Shards: 2, ShardOf: shardOf, AllPatched: !a.has("mixed")}
		m := fence.New(claimsConfig(a, f.seed()), a.has("failover"))
		f.start(name, engine[string, claims.Lease]{m.Step, shortLeaseName, m.DrainPatience()}, views[name])
	})
	// This gives each cluster its shard, in the view of every process or only of one. A cluster that is left out has been removed.
	f.define("assign [east=NUMBER] [west=NUMBER] [only=PROCESS]", func(a arguments) {
		next := map[string]int{}
		for _, cluster := range []string{"east", "west"} {
			if a.has(cluster) {
				next[fence.Prefix+cluster] = a.number(cluster, 0)
			}
		}
		if !a.has("only") {
			shardOf = next
		}
		for _, p := range f.processes {
			if view := views[p.name]; !a.has("only") || a.options["only"] == p.name {
				view.ShardOf = next
				p.inputs = append(p.inputs, view)
			}
		}
	})
	return f.script
}
