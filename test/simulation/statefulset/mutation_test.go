package statefulset

import (
	"testing"

	"github.com/everyshard/everyshard/test/simulation/seeds"
)

func TestRemovingARuleIsCaught(t *testing.T) {
	const twoOwners, stopped = "two owners", "stopped"
	rule := seeds.Rule
	seeds.Mutants(t, "../../../internal/injected/ordinal", []seeds.Mutation{
		rule("a bucket is run only once its claim is committed", "machine.go",
			"stale := m.view.lease.ResourceVersion == sent.known.ResourceVersion", "m.noteCommitted(now, sent); for _, b := range sent.gains { if b < len(m.phases) && m.vacant(b) { m.phases[b] = machine.Active } }; stale := true", twoOwners),
		rule("a pod that cannot write respects the claims that it reads", "unclaimed.go", " && !m.ownIsTaken(at)", "", twoOwners),
		rule("with failover, no home runs unclaimed", "phase.go", "b != m.Ordinal || m.Failover", "b != m.Ordinal", twoOwners),
		rule("another member's claim is respected", "propose.go",
			"case holder != self && holder != Nobody:", "case holder != self && holder != Nobody && b != self:", twoOwners),
		rule("only the home pod claims a reserved bucket", "plan.go", "if p.Source != Failover {", "if false {", twoOwners),
		rule("nothing is lendable before the StatefulSet answers", "plan.go", "(m.Count.Source != Pending || p.Source == Failover)", "true", twoOwners),
		rule("the range shrinks only when the StatefulSet has settled", "counter.go", "case e.Settled:", "case true:", twoOwners),
		rule("a 403 discards no range", "counter.go", "case c.stale:", "case false:", "changed hands"),
		rule("a declared count reserves its ordinals", "plan.go", "reserved = reserved.cover(Range{End: m.Count.Declared})", "", twoOwners),
		rule("a member that left stays for the absence grace", "verdict.go",
			"!member.Live() && alarm.DueElseWake(", "member.State == Left || !member.Live() && alarm.DueElseWake(", twoOwners),
		rule("a silent member stays for the absence grace", "verdict.go",
			"!member.Live() && alarm.DueElseWake(", "member.State == Silent || !member.Live() && alarm.DueElseWake(", twoOwners),
		rule("a silent member is dismissed only when its pod is gone", "verdict.go", " && m.statusCountsOnlyMembers(now)", " && m.count.settled", twoOwners),
		rule("a loan lapses at the renew deadline", "phase.go", "if now < m.renewedUntil {", "if m.renewedUntil = max(m.renewedUntil, now+1e9); true {", twoOwners),
		rule("a loan counts from the write's send time", "machine.go", "m.renewedUntil = sent.at +", "m.renewedUntil = now +", twoOwners),
		rule("a read is no renewal", "machine.go", "if !m.view.isAheadOf(", "if m.needsRenewal(machine.Active) { m.renewedUntil = sent.at + m.RenewDeadline }; if !m.view.isAheadOf(", twoOwners),
		rule("a thawed pod admits nothing on a loan", "phase.go", "return m.renewedUntil", "return machine.Never", twoOwners),
		rule("a thawed pod tries a request before it runs its home", "phase.go", "return m.ownAdmittedUntil", "return machine.Never", twoOwners),
		rule("a claim is released only after its drain", "propose.go",
			"case phase == machine.Active || phase == machine.Draining:", "case phase == machine.Draining: draft.Holders[b] = Nobody\ncase phase == machine.Active:", twoOwners),
		rule("a stopping pod leaves only after its drain", "propose.go", "if m.allIdle() {", "if true {", "with work running"),
		rule("a stuck bucket is not handed over", "phase.go", "b := event.Unit", "b := event.Unit; if m.phases[b] == machine.Draining && !m.stopping { m.phases[b] = machine.Idle; return }", twoOwners),
		rule("eviction waits for a lease duration", "view.go", "(member.Timings.LeaseDuration)", "(member.Timings.RenewDeadline / 2)", twoOwners),
		rule("eviction goes by the holder's own timings", "verdict.go",
			"m.view.silentAt(member)", "m.view.stillSince(member) + m.LeaseDuration", twoOwners),
		rule("a pod gives up what the record no longer lists", "machine.go", "case listed || unheardOf:", "case listed || unheardOf || m.wroteSinceLoss:", twoOwners),
		rule("names switch only when no bucket is held", "propose.go", " && !heldByLiveOthers(draft, m.Ordinal)", "", twoOwners),
		rule("the record's names win", "propose.go",
			"p.nextVerdict = m.judge(now, p.draft)", "if p.draft.Member(m.Ordinal) == nil { p.draft.rename(m.Wants) }; p.nextVerdict = m.judge(now, p.draft)", twoOwners),
		rule("a new record makes no loan for a retry period", "propose.go", "Settling:  Duration(m.RetryPeriod),", "", twoOwners),
		rule("a new record with an inferred count waits for higher pods", "propose.go", "Gathering: Duration(m.LeaseDuration),", "", twoOwners),
		rule("a pod that saw the lost record extends the wait", "propose.go", "m.carryOver(now, draft)", "", twoOwners),
		rule("a home that was lent in the lost record waits", "propose.go", "!m.heldInLostRecord(now, draft.Names, b) && ", "", twoOwners),
		rule("a record that went backwards is lost", "view.go", "record == nil || !record.follows(before.Record)", "record == nil || record.Epoch != before.Record.Epoch", twoOwners),
		rule("a record of an unknown version is never overwritten", "machine.go", "case m.view.lease.Content == UnknownVersion:", "case false:", "unknown version"),

		rule("a pod that cannot write runs its home", "machine.go", "case m.pacer.cannotWrite(sent.at) && ", "case false && ", stopped),
		rule("a pod that cannot read runs its home", "machine.go", "m.shutOut = forbidden && ", "m.shutOut = false && ", stopped),
		rule("a pod that cannot read outwaits the process in its place", "unclaimed.go", " && at < m.replacementSilentAt()", "", stopped),
		rule("a stuck bucket is served again", "phase.go", "case phase == machine.Draining && serveAgain:", "case false:", stopped),
		rule("a slow key waits for those of the other pods", "phase.go", "g.Due = g.Active", "", stopped),
		rule("a stuck bucket calls off a change of names", "propose.go", "self.Wants = record.Names", "", stopped),
		rule("a dead borrower's loans are freed within a lease duration", "view.go", "(member.Timings.LeaseDuration)", "(2 * member.Timings.LeaseDuration)", stopped),
		rule("failover frees a dead pod's own bucket at once", "verdict.go", " && !holder.Failover", "", stopped),
		rule("a pod that the StatefulSet shows to be gone is dismissed", "propose.go", "m.dismissScaledAway(now, draft)", "", stopped),
		rule("a dead fleet has no say in the names", "plan.go", "if !m.Live() {\n\t\t\tcontinue\n\t\t}\n\t\tif m.Wants", "if m.State == Left {\ncontinue\n}\nif m.Wants", stopped),
		rule("a change of names deletes no entry", "propose.go", "draft.rename(*names)",
			"draft.rename(*names); draft.Members = slices.DeleteFunc(draft.Members, func(e Member) bool { return !e.Live() && e.Ordinal != m.Ordinal })", twoOwners),
		rule("the status must have counted every member", "verdict.go", "return from <= until", "return true", twoOwners),
		rule("a record that lacks a renewed member is lost", "view.go", "knownToBeACopy || ", "", twoOwners),
		rule("old entries are not brought back", "propose.go", " && (first || now < m.view.begunAt+m.graceOf(&member))", "", "changed hands"),
		rule("a pod that may not read starts its home when the borrower's time is up", "machine.go", "out.WakeAt = min(out.WakeAt, m.view.nextSilence(now))", "", "buckets are served"),
		rule("a loan stays until its new pod asks", "plan.go", "p.Awaited = r.awaited(p.Range)", "", "changed hands"),
		rule("an awaited loan may change hands", "plan.go", "(lent || slices.Contains(r.Awaited, b))", "lent", "buckets are served"),
		rule("a loan is awaited only under one template", "plan.go", " && !m.OneTemplate", " && false", twoOwners),
		rule("a pod that joins a working fleet holds up no loan", "propose.go", " && !m.view.inUse(now) ||", " ||", "buckets are served"),
		rule("a 429 is retried when the server says", "pacer.go", "p.NotBefore = min(p.NotBefore, now+retryAfter)", "", "changed hands"),
		rule("a pod whose Lease is refused runs its home at once", "machine.go", "if sent.write != nil && m.view.remembered == nil", "if false", "buckets are served"),
		rule("a pod in a crash loop borrows nothing", "plan.go", "r.withoutCrashLoops(borrowers)", "borrowers", stopped),
		rule("a crash loop is remembered past the absence grace", "crashes.go", "before == nil && crashes > 0 || ", "", stopped),
		rule("a stopping pod gives up a loan that does not drain", "machine.go", "= true, now+m.RetryPeriod", "= true, machine.Never", stopped),
	})
}
