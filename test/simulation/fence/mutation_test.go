package fence

import (
	"testing"

	"github.com/everyshard/everyshard/test/simulation/seeds"
)

// The rules that the fence shares with Lease mode are removed in that mode's simulation.
func TestRemovingARuleIsCaught(t *testing.T) {
	const twoOwners, stopped = "two owners", "stopped"
	rule := seeds.Rule
	seeds.Mutants(t, "../../../internal/injected/leases", []seeds.Mutation{
		rule("a claim lapses without heartbeats", "fence_unit.go", "return u.vouchedAt + f.config.RenewDeadline", "return Never", twoOwners),
		rule("a claim counts from a heartbeat, not from its write", "fence_unit.go", "min(sent.at, f.slot.beatAt)", "f.now+f.config.RenewDeadline", twoOwners),
		rule("a Lease is released only after its drain", "fence_unit.go", "case held && !u.working() && !f.keeps(u):", "case held && !f.keeps(u):", "no cause"),
		rule("a leaving member frees its claims only once it has drained", "fence.go", " && !slices.ContainsFunc(f.units, (*fenced).working)", "", "no cause"),
		rule("no unit is run without a claim beside a live holder", "fence_unit.go", " && !f.reached(f.abandonedAt(u.entry))", " && false", "no cause"),
		rule("with failover no unit is run without a claim", "fence_unit.go", "f.failover && !f.barred || ", "", twoOwners),
		rule("a tied claim outlasts its duration", "view.go", `case e.Holder != "" && e.Tied:`, "case false:", "no cause"),
		rule("a spare unit is taken only if every shard has a member", "fence_placement.go", "missing || f.full || ", "missing || true || ", "moved"),
		rule("a slot counts only once it has been seen renewed", "fence_placement.go", "|| f.renewed[e.Name]", "|| true", twoOwners),
		rule("a process gives up a Lease that names another", "fence_unit.go", "if !f.holds(u.entry) {", "if false {", twoOwners),

		rule("a shard with no member may be unpatched", "fence_placement.go", "return f.allFenced || f.failover || f.hasMember(u.home)", "return true", stopped),
		rule("a holder waits to be asked", "fence_placement.go", "return f.allFenced || f.failover || f.hasMember(u.home)", "return false", stopped),
		rule("a spare unit is taken", "fence_placement.go", "missing || f.full || ", "missing || ", stopped),
		rule("a stuck unit is served again", "fence_placement.go", "return u.stuck", "return false", stopped),
		rule("a process that cannot write runs its own units", "fence_unit.go", "u.phase == active || f.barred || f.reached(u.dueSince+f.config.RetryPeriod)", "f.barred", stopped),
		rule("a failed deletion holds up no claim", "fence_pacer.go", "u.deleteAt =", "u.notBefore =", stopped),
		rule("a process without an echo renews its claims", "fence_unit.go", " || f.slot.beatAt > u.vouchedAt && f.reached(u.vouchedAt+f.config.RenewDeadline/2)", "", stopped),
	})
}
