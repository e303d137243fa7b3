package traces

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/fence"
	"github.com/everyshard/everyshard/internal/injected/leasename"
)

// newClaimsFleet returns what Lease mode and the fence have in common.
func newClaimsFleet() *fleet[string, claims.Lease] {
	f := newFleet[string](format[claims.Lease]{stamp: stampLease, shortName: shortLeaseName, describe: describeLease, heartbeat: claims.IsSlot})
	// A person who edits a Lease changes its holder and nothing else.
	f.define("edit LEASE [holder=WORD]", func(a arguments) {
		current := f.lease(a.words[0])
		current.lease.Holder = a.options["holder"]
		f.server.put(current.name, current.lease)
	})
	return f
}

func claimsConfig(a arguments, seed uint64) claims.Config {
	return claims.Config{Timings: timings(a), Host: a.words[0], Nonce: "n", Seed: seed, Container: a.options["container"], Revision: a.options["revision"]}
}

var shortLeaseName = strings.NewReplacer("everyshard-member-", "slot-", fence.Prefix, "", firstFamily, "").Replace

func stampLease(lease claims.Lease, meta metadata) claims.Lease {
	lease.Name, lease.ResourceVersion = meta.name, uint64(meta.version)
	if meta.uid == 0 {
		return lease
	}
	// A slot leaves its time to the codec.
	lease.UID, lease.Object, lease.Renewed = meta.uid.GetResourceVersion(), meta.version, cmp.Or(lease.Renewed, int64(meta.version))
	if !lease.WrittenByPatched() {
		lease.Group, lease.MaxSilence, lease.Successor, lease.Tied = leasename.GroupOf(meta.name), 0, "", false
	}
	return lease
}

func describeLease(before, after claims.Lease) string {
	if content := leaseContent(after); content != leaseContent(before) || !before.Exists() || after.Transitions != before.Transitions {
		return content
	}
	return ""
}

func leaseContent(l claims.Lease) string {
	switch m := l.Member; {
	case m != nil && m.Shard != nil && m.Shard.Stopped != "":
		return fmt.Sprintf("%s has stopped working on [%s]", shortIdentity(m.Identity), m.Shard.Stopped)
	case m != nil && m.Shard != nil && m.Shard.Warming != "":
		return fmt.Sprintf("%s wants [%s], and is getting ready for [%s]", shortIdentity(m.Identity), m.Shard.Wants, m.Shard.Warming)
	case m != nil && m.Shard != nil && m.State != claims.Gone:
		return fmt.Sprintf("%s is %s as shard %d of %d, wants [%s]", shortIdentity(m.Identity), m.State, m.Shard.Index, m.Shard.Of, m.Shard.Wants)
	case m != nil:
		return fmt.Sprintf("%s is %s", shortIdentity(m.Identity), m.State)
	case l.Successor != "":
		return "released for " + shortIdentity(l.Successor)
	case l.Holder == "":
		return "released"
	case l.Holder == fence.Divided:
		return "divided"
	case l.Tied:
		return "held by " + shortIdentity(l.Holder)
	}
	return "held by " + shortIdentity(l.Holder) + " for " + seconds(l.Duration)
}

// shortIdentity is the name of a process, with its term unless that is the first.
func shortIdentity(identity string) string {
	name, _, _ := strings.Cut(identity, "_")
	if _, term, _ := strings.Cut(identity, "."); term != "1" {
		return name + " (term " + term + ")"
	}
	return name
}
