package fence

import (
	"testing"

	"github.com/everyshard/everyshard/test/simulation/seeds"
)

// The rules that the fence shares with Lease mode are removed in that mode's simulation.
func TestRemovingARuleIsCaught(t *testing.T) {
	const twoOwners, stopped = "two owners", "stopped"
	rule := seeds.Rule
	seeds.Mutants(t, "../../../internal/injected", []seeds.Mutation{
		rule("a claim lapses without heartbeats", "fence/unit.go", "return u.vouchedAt + m.RenewDeadline", "return machine.Never", twoOwners),
		rule("a claim counts from a heartbeat, not from its write", "fence/unit.go", "min(sent.At, m.BeatAt())", "m.Now+m.RenewDeadline", twoOwners),
		rule("a Lease is released only after its drain", "fence/unit.go", "case held && !u.working() && !m.shouldKeep(u)", "case held && !m.shouldKeep(u)", "no cause"),
		rule("a leaving member frees its claims only once it has drained", "fence/machine.go", " && !slices.ContainsFunc(m.visited, (*unit).working)", "", "no cause"),
		rule("no unit is run without a claim beside a live holder", "fence/unit.go", " && !m.DueElseWake(m.abandonedAt(u.Entry))", " && false", "no cause"),
		rule("with failover no unit is run without a claim", "fence/unit.go", "m.failover && !m.neverAllowed || ", "", twoOwners),
		rule("a tied claim outlasts its duration", "claims/core.go", `case e.Holder != "" && e.Tied:`, "case false:", "no cause"),
		rule("a spare unit is taken only if every shard has a member", "fence/placement.go", "missing || m.noShardMissing || ", "missing || true || ", "moved"),
		rule("a slot counts only once it has been seen renewed", "fence/placement.go", "|| m.seenRenewed[e.Name]", "|| true", twoOwners),
		rule("a process gives up a Lease that names another", "fence/unit.go", "if !m.Holds(u.Entry) {", "if false {", twoOwners),
		rule("a part is worked on only while its whole is divided", "fence/parts.go", "return u.whole.isDivided() && (begun || u.whole.ResourceVersion > u.claimedIn)", "return true", stopped),
		rule("a part begins only under a newer mark", "fence/parts.go", "(begun || u.whole.ResourceVersion > u.claimedIn)", "true", twoOwners),
		rule("a whole waits for the holders of its parts", "fence/parts.go", " && !m.anotherHoldsAPart(u)", "", twoOwners),
		rule("a whole is kept for the tasks of its parts", "fence/parts.go", "return slices.ContainsFunc(u.parts, (*unit).working)", "return false", twoOwners),
		rule("no part is run without a claim", "fence/unit.go", " || u.whole != nil ||", " ||", twoOwners),
		rule("the parts stop while the whole's shard has no member", "fence/parts.go", " && (m.failover || m.hasMember(whole.shard))", "", "the stop"),

		rule("a split waits for a member that knows no parts", "fence/parts.go", "case m.memberKnowsNoParts:", "case false:", stopped),
		rule("every part is claimed before a whole is divided", "fence/parts.go", "m.preparesToDivide(u) && m.holdsEveryPart(u)", "m.preparesToDivide(u)", stopped),
		rule("a shard with no member may be unpatched", "fence/placement.go", "return m.allPatched || m.failover || m.hasMember(u.shard)", "return true", stopped),
		rule("a holder waits to be asked", "fence/placement.go", "return m.allPatched || m.failover || m.hasMember(u.shard)", "return false", stopped),
		rule("a spare unit is taken", "fence/placement.go", "missing || m.noShardMissing || ", "missing || ", stopped),
		rule("a stuck unit is served again", "fence/placement.go", "return u.stuck", "return false", stopped),
		rule("a process that cannot write runs its own units", "fence/unit.go", "u.phase == machine.Active || m.neverAllowed || m.DueElseWake(u.claimlessSince+m.RetryPeriod)", "m.neverAllowed", stopped),
		rule("a process that cannot write runs what a stuck holder has stopped", "fence/unit.go", " && !m.holderHasStopped(u)", "", stopped),
		rule("a removed unit's release is left to be seen", "fence/unit.go", "u.Since+m.deletionDelay()", "u.Since+m.Turn()", stopped),
		rule("a failed deletion holds up no claim", "fence/pacer.go", "u.deleteAt =", "u.NotBefore =", stopped),
		rule("a process without an echo renews its claims", "fence/unit.go", " || m.BeatAt() > u.vouchedAt && m.DueElseWake(u.vouchedAt+m.RenewDeadline/2)", "", stopped),
	})
}
