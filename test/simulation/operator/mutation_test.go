package operator

import (
	"testing"

	"github.com/everyshard/everyshard/test/simulation/seeds"
)

func TestRemovingARuleIsCaught(t *testing.T) {
	const twoOwners, stopped = "two owners", "stopped"
	rule := seeds.Rule
	seeds.Mutants(t, "../../../internal/injected/cohort", []seeds.Mutation{
		rule("other settings make a stranger", "holder.go", "h.Digest == n.Digest && !h.closed", `h.Digest != "" && !h.closed`, twoOwners),
		rule("claims lapse a renew deadline after the Lease's last change", "machine.go", "m.renewedAfter+m.units.RenewDeadline", "m.Now+m.units.RenewDeadline", twoOwners),
		rule("a pod that held nothing reads before it works", "machine.go", "!m.confirmed || ", "", twoOwners),
		rule("the Lease is released only if no bucket is held", "resign.go", "	case othersWork:", "	case othersWork && false:", twoOwners),
		rule("a member extends a silent leader's Lease", "machine.go", "if needed && ", "if false && needed && ", stopped),
		rule("the cohort's electors overlook an extension", "holder.go", "return holder, l.transitions", "return holder, transitions", stopped),
		rule("the last pod releases a vacant Lease", "resign.go", "case leads || next.Holder == n.marked(vacant):", "case leads:", stopped),
		rule("a leader works whether or not it shares", "machine.go", "m.shares || holder.Identity == m.Self", "m.shares", stopped),
	})
}
