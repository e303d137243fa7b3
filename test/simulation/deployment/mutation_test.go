package deployment

import (
	"testing"

	"github.com/everyshard/everyshard/test/simulation/seeds"
)

func TestRemovingARuleIsCaught(t *testing.T) {
	const twoOwners, stopped = "two owners", "stopped"
	rule := seeds.Rule
	seeds.Mutants(t, "../../../internal/injected", []seeds.Mutation{
		rule("a unit is run only once its claim is committed", "balance/unit.go", "u.expiresAt = min(u.expiresAt, m.Now+claim.Duration)",
			"if u.phase == machine.Idle { u.phase, u.vouchedAt, u.expiresAt, u.Claim = claimed, m.Now, m.Now+claim.Duration, claim }", twoOwners),
		rule("a claim lapses at the renew deadline", "balance/unit.go", "u.vouchedAt+m.RenewDeadline", "u.vouchedAt+2*m.LeaseDuration", twoOwners),
		rule("a claim ends before stock can find it expired", "balance/unit.go", "u.expiresAt-(m.LeaseDuration-m.RenewDeadline)", "machine.Never", twoOwners),
		rule("a claim counts from the write's send time", "balance/unit.go", "max(u.vouchedAt, sent.At), sent.At+written.Duration", "m.Now, m.Now+written.Duration", twoOwners),
		rule("a heartbeat counts only once the watch has echoed it", "claims/core.go", " && c.CompleteTo >= c.slot.beatVersion", "", twoOwners),
		rule("a thawed process admits nothing", "claims/core.go", "min(c.Out.AdmitUntil, until)", "machine.Never", twoOwners),
		rule("a process gives up a Lease that names another", "balance/unit.go", "case !m.Holds(u.Entry):", "case false:", twoOwners),
		rule("a Lease is released only after its drain", "balance/sharing.go", "u.phase, u.nextHolder = machine.Draining, u.target", "u.phase, u.nextHolder = machine.Draining, u.target; m.Release(u.Entry, u.nextHolder)", "lapse"),
		rule("a stuck unit is not handed over", "balance/unit.go", `u.stuck, u.holdup, u.nextHolder = true, task, ""`, "m.noteDrained(u)", "before it was over"),
		rule("a claim's time moves on by whole seconds", "claims/requests.go", "min(max(c.Now-since, time.Microsecond), time.Second)", "time.Microsecond", "lapse"),
		rule("a member is marked gone only after its lease duration", "claims/slot.go", "time.Duration(e.Member.LeaseDurationSeconds)*time.Second)", "c.RenewalPeriod())", twoOwners),
		rule("a holder is judged by its own timings", "claims/slot.go", "time.Duration(e.Member.LeaseDurationSeconds)*time.Second)", "12*time.Second)", twoOwners),
		rule("a holder whose slot has vanished keeps its claims for a lease duration", "claims/view.go", "min(e.OrphanAt, now+e.MaxSilence)", "min(e.OrphanAt, now)", twoOwners),
		rule("a claim stands for a lease duration after its write, slot or no slot", "claims/core.go", "max(e.Since+e.MaxSilence, e.OrphanAt)", "min(e.Since+e.Duration, max(e.OrphanAt, e.Since+time.Duration(max(0, 1-e.MaxSilence))*e.Duration))", twoOwners),
		rule("a deleted Lease's holder keeps it for a lease duration", "claims/core.go", "return max(at, e.DisplacedUntil(), e.shunnedUntil)", "return at", twoOwners),
		rule("a Lease whose time goes back has been put back", "claims/entry.go", "case after.Renewed < before.Renewed:", "case false:", twoOwners),
		rule("a change that the watch did not bring may hide a renewal", "claims/requests.go", "e.Since = c.Now", "", twoOwners),
		rule("a displaced holder takes no Lease that another has had since", "claims/entry.go", "case e.contested:", "case false:", twoOwners),
		rule("a claim that was not asked for claims nothing", "claims/entry.go", "!unasked && ", "(true || !unasked) && ", twoOwners),
		rule("a claim's time moves on from its last send", "claims/requests.go", "since = min(since, e.sent.At)", "", "lapse"),
		rule("no bucket is drained for a member that left one unclaimed", "balance/restart.go", " && m.shunnedUntil[member.Identity] <= m.Now", "", stopped),
		rule("what stock has released waits half a retry period", "claims/core.go", "at += c.Turn()", "", twoOwners),
		rule("no group starts while a rival may be running", "balance/group.go", "g.rivalSize = e.Group.Size", "", twoOwners),
		rule("a group starts only in a view that is complete up to its claim", "balance/group.go", " && m.CompleteTo >= u.written.ResourceVersion", "", twoOwners),
		rule("only the same container is a predecessor", "claims/slot.go", `c.Container != "" && `, "", twoOwners),

		rule("a reconciler with one bucket stays with its holder", "balance/place.go", "holdings[g].candidates = h.holders", "_ = g", "needless move"),
		rule("balance is within a revision", "balance/place.go", "len(revisions) == 1", "true", "come to rest"),

		rule("a stuck unit is served again", "balance/unit.go", "case u.phase == machine.Draining:", "case false:", stopped),
		rule("a restarted container hands on what it inherits", "balance/restart.go", "return m.Inherits(u.Entry) && ", "return false && ", stopped),
		rule("each relapse doubles the distrust", "claims/slot.go", "<<(c.slot.restarts-1)", "", stopped),
		rule("a throttled request is tried again when the server says", "claims/requests.go", "a.Outcome == machine.Throttled", "false", stopped),
		rule("a rival's claim from long ago is ignored", "balance/group.go", "e.Abandoned && ", "false && ", stopped),
		rule("a slot waits for the buckets' Leases", "claims/slot.go", " || !c.SavesRoom", " || true", "coverage"),
		rule("a slot makes room for a bucket's Lease", "balance/machine.go", "m.MakeRoom()", "", "coverage"),
		rule("a pod that is refused a slot lists", "balance/machine.go", "m.ListSoon()", "", stopped),
		rule("a slow key is held back for the next drain", "drain/tasks.go", "d.gates.HoldBack(held)", "", stopped),
		rule("a drain's patience is short at first", "drain/drain.go", "min(retryPeriod/5, longest)", "longest", stopped),
		rule("a drain at shutdown has a deadline", "balance/unit.go", "m.Now+m.RetryPeriod); !m.DueElseWake(u.cancelAt)", "machine.Never); !m.DueElseWake(u.cancelAt)", stopped),
		rule("the wait for a vanished slot counts from its last heartbeat", "claims/requests.go", "noteLostSlot(before.Member.Identity, since)", "noteLostSlot(before.Member.Identity, max(since, c.Now))", "coverage"),
		rule("a free Lease is taken by anyone", "balance/sharing.go", " || m.DueElseWake(m.FreeAt(u.Entry)+m.Turn())", "", stopped),
		rule("a process without an echo renews as stock does", "balance/unit.go", "min(u.vouchedAt+m.RenewalPeriod(), u.expiresAt-m.LeaseDuration)", "u.expiresAt-m.LeaseDuration", stopped),
		rule("a stalled watch gives way to lists", "claims/requests.go", "if a.Lease.ResourceVersion > c.CompleteTo && c.listAt == machine.Never {", "if false {", stopped),
	})
}
