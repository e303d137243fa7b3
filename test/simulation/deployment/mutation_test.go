package deployment

import (
	"testing"

	"github.com/everyshard/everyshard/test/simulation/seeds"
)

func TestRemovingARuleIsCaught(t *testing.T) {
	const twoOwners, stopped = "two owners", "stopped"
	rule := seeds.Rule
	seeds.Mutants(t, "../../../internal/injected/leases", []seeds.Mutation{
		rule("a unit is run only once its claim is committed", "unit.go", "u.expiresAt, u.heir = min(u.expiresAt, m.now+claim.Duration), \"\"",
			"if u.phase == idle { u.phase, u.vouchedAt, u.expiresAt, u.Claim = claimed, m.now, m.now+claim.Duration, claim }", twoOwners),
		rule("a claim lapses at the renew deadline", "unit.go", "u.vouchedAt+m.config.RenewDeadline", "u.vouchedAt+2*m.config.LeaseDuration", twoOwners),
		rule("a claim ends before stock can find it expired", "unit.go", "u.expiresAt-(m.config.LeaseDuration-m.config.RenewDeadline)", "Never", twoOwners),
		rule("a claim counts from the write's send time", "unit.go", "max(u.vouchedAt, sent.at), sent.at+written.Duration", "m.now, m.now+written.Duration", twoOwners),
		rule("a heartbeat counts only once the watch has echoed it", "core.go", " && m.view.complete >= m.slot.beatRevision", "", twoOwners),
		rule("a thawed process admits nothing", "core.go", "min(m.out.AdmitUntil, until)", "Never", twoOwners),
		rule("a process gives up a Lease that names another", "unit.go", "case !m.holds(u.entry):", "case false:", twoOwners),
		rule("a Lease is released only after its drain", "sharing.go", "u.phase, u.heir = draining, u.target", "u.phase, u.heir = draining, u.target; m.release(u.entry, u.heir)", "lapse"),
		rule("a stuck unit is not handed over", "unit.go", `u.stuck, u.heir = true, ""`, "u.drained()", twoOwners),
		rule("a stuck unit is not released once its claim has lapsed", "unit.go", "else if !u.stuck", "else", twoOwners),
		rule("a member is marked gone only after its lease duration", "slot.go", "time.Duration(e.Member.LeaseDurationSeconds)*time.Second)", "m.config.renewal())", twoOwners),
		rule("a holder is judged by its own timings", "slot.go", "time.Duration(e.Member.LeaseDurationSeconds)*time.Second)", "12*time.Second)", twoOwners),
		rule("a holder whose slot has vanished keeps its claims for a lease duration", "view.go", "min(e.orphanAt, now+e.Silence)", "min(e.orphanAt, now)", "lapse"),
		rule("a claim stands for a lease duration after its write, slot or no slot", "view.go", "max(e.since+e.Silence, e.orphanAt)", "min(e.since+e.Duration, max(e.orphanAt, e.since+time.Duration(max(0, 1-e.Silence))*e.Duration))", twoOwners),
		rule("a deleted Lease's holder keeps it for a lease duration", "view.go", "return max(at, e.displacedUntil())", "return at", twoOwners),
		rule("a Lease whose time goes back has been put back", "view.go", "case after.Renewed < before.Renewed:", "case false:", twoOwners),
		rule("a change that the watch did not bring may hide a renewal", "pacer.go", "e.since = m.now", "", twoOwners),
		rule("a displaced holder takes no Lease that another has had since", "core.go", " && !e.contested", "", twoOwners),
		rule("what stock has released waits half a retry period", "view.go", "at += t.turn()", "", twoOwners),
		rule("no group starts while a rival may be running", "group.go", "g.rival = e.Group.Size", "", twoOwners),
		rule("a group starts only in a view that is complete up to its claim", "group.go", " && m.view.complete >= u.written.Revision", "", twoOwners),
		rule("only the same container is a predecessor", "slot.go", `m.config.Container != "" && `, "", twoOwners),

		rule("a reconciler with one bucket stays with its holder", "balance.go", "holdings[g].Candidates = h.Holders", "_ = g", "needless move"),
		rule("balance is within a revision", "balance.go", "len(revisions) == 1", "true", "needless move"),

		rule("a stuck unit is served again", "unit.go", "case u.phase == draining && m.wanted(u.group):", "case false:", stopped),
		rule("the wait for a vanished slot counts from its last heartbeat", "pacer.go", "noteVanished(before.Member.Identity, since)", "noteVanished(before.Member.Identity, max(since, m.now))", "coverage"),
		rule("a free Lease is taken by anyone", "sharing.go", " || m.reached(u.freeAt(m.config.Timings)+m.config.turn())", "", stopped),
		rule("a process without an echo renews as stock does", "unit.go", "min(u.vouchedAt+m.config.renewal(), u.expiresAt-m.config.LeaseDuration)", "u.expiresAt-m.config.LeaseDuration", stopped),
		rule("a stalled watch gives way to lists", "pacer.go", "if a.Lease.Revision > m.view.complete && m.listAt == Never {", "if false {", stopped),
	})
}
