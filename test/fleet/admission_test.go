package fleet_test

import (
	"slices"
	"testing"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"

	"github.com/everyshard/everyshard/test/internal/fleet"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/rig"
)

func TestStartWhileLeaseWritesAreRefused(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		refuse func(*fleet.Fleet) (remove func())
		log    string
	}{
		"a policy demands a label": {
			(*fleet.Fleet).DemandLabel,
			`an admission policy or webhook refuses.*exempt Leases.*ValidatingAdmissionPolicy`,
		},
		"a webhook denies": {
			func(f *fleet.Fleet) func() { return f.InstallWebhook(registrationv1.Fail, fleet.Deny) },
			`an admission policy or webhook refuses.*exempt Leases.*leases.example.com`,
		},
		"a webhook is down": {
			func(f *fleet.Fleet) func() { return f.InstallWebhook(registrationv1.Fail, fleet.HangUp) },
			`an admission webhook that is down.*leases.example.com`,
		},
		"a quota is used up": {
			(*fleet.Fleet).ExhaustQuota,
			`a ResourceQuota does not allow.*raise its count/leases`,
		},
		"the namespace is terminating": {
			func(f *fleet.Fleet) func() { return f.RefuseAsTerminating(0, 1) },
			`its namespace is being deleted`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := fleet.Prepare(t, fleet.Spec{Buckets: 2, Replicas: 2})
			remove := tc.refuse(f)
			f.Launch().Reach(fleet.Like("0 1"))
			since := time.Now()
			f.AwaitLogOf(fleet.Error, tc.log, 0, 1)
			f.KeepPast(fleet.Like("0 1"), rig.LeaseDuration)
			f.AwaitLeases(0)

			remove()
			f.AwaitLogOf(fleet.Info, `holding bucket \d$`, 0, 1)
			f.Keep(fleet.Like("0 1"))
			f.WantNoHandoff(since)
			f.WantNoPause(since, rig.LeaseDuration/2)
			f.WantNoLog(journal.Ever, fleet.Warning, `RBAC|delete it`)
		})
	}
}

// Each write takes a retry period, so the pod that has just won is the first to write again.
func TestStarvedWrites(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Buckets: 4, Replicas: 4, Metrics: true})
	own := fleet.Like("0 1 2 3")
	f.Keep(own)
	since, metric := time.Now(), f.MetricOfAlert("EveryshardWritesStarved")
	remove := f.InstallWebhook(registrationv1.Ignore, fleet.Hang)
	f.AwaitLog(since, fleet.Error, `writes to Lease .* are starved.*slow admission webhook`)
	f.Await("a pod to count itself starved", func() bool {
		return slices.ContainsFunc([]int{0, 1, 2, 3}, func(ordinal int) bool {
			starved, _ := f.Metric(ordinal, metric)
			return starved == 1
		})
	})
	f.KeepPast(own, rig.LeaseDuration)

	remove()
	for ordinal := range 4 {
		f.AwaitMetric(ordinal, metric, 0, 0)
	}
	f.Keep(own)
	f.WantNoHandoff(since)
	f.WantNoPause(since, rig.LeaseDuration/2)
}
