package traces

import (
	"regexp"
	"time"

	"github.com/everyshard/everyshard/internal/injected/balance"
	"github.com/everyshard/everyshard/internal/injected/claims"
)

// A family begins the names of one reconciler's Leases. Scripts leave out the first family.
const firstFamily, secondFamily = "first.", "second."

func newDeployment() *script {
	f := newClaimsFleet()
	f.define("start NEW-NAME [buckets=COUNT] [second-reconciler] [revision=WORD] [container=WORD] [lease=DURATION]", func(a arguments) {
		groups := []claims.Group{newGroup(firstFamily, a.number("buckets", 2))}
		if a.has("second-reconciler") {
			groups = append(groups, newGroup(secondFamily, groups[0].Size))
		}
		m := balance.New(claimsConfig(a, f.seed()))
		f.start(a.words[0], engine[string, claims.Lease]{m.Step, shortLeaseName, m.DrainPatience()}, balance.Serve{Groups: groups})
	})

	// These writes are those of client-go's elector. The script decides whether one is due.
	f.placeholders["BUCKET"] = regexp.MustCompile(`^[0-9]+-of-[0-9]+$`).MatchString
	f.define("unpatched takes|renews|releases BUCKET", func(a arguments) {
		name := firstFamily + a.words[1]
		claim := claims.Claim{Holder: "unpatched", Duration: defaultLease, Transitions: f.server.get(name).Transitions, Renewed: (time.Hour + f.now).Microseconds()}
		switch _, exists := f.server.leases[name]; {
		case a.words[0] == "releases":
			claim.Holder, claim.Duration = "", time.Second
		case a.words[0] == "takes" && exists:
			claim.Transitions++
		}
		f.server.put(name, claims.Lease{Claim: claim})
	})
	return f.script
}

func newGroup(family string, buckets int) claims.Group {
	group := claims.Group{GroupID: claims.GroupID{Family: family, Size: buckets}}
	for bucket := range buckets {
		group.Units = append(group.Units, family+bucketName(bucket, buckets))
	}
	return group
}
