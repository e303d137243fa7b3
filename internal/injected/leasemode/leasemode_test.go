package leasemode

import (
	"testing"

	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/leasename"
)

func TestGroupsOfOneReconcilerShareAFamily(t *testing.T) {
	for _, test := range []struct {
		units []string
		want  claims.GroupID
	}{
		{[]string{"ctl.queue.00-of-01"}, claims.GroupID{Family: "ctl.queue.", Size: 1}},
		{[]string{"ctl.queue.00-of-02", "ctl.queue.01-of-02"}, claims.GroupID{Family: "ctl.queue.", Size: 2}},
		{[]string{"ctl.v2.00-of-01"}, claims.GroupID{Family: "ctl.v2.", Size: 1}},
		{[]string{"autoscaler-bucket-00-of-01"}, claims.GroupID{Family: "autoscaler-bucket-", Size: 1}},
		{[]string{"own-a", "own-b"}, claims.GroupID{Family: "own-a", Size: 2}},
		{[]string{"odd.00-of-07"}, claims.GroupID{Family: "odd.00-of-07", Size: 1}},
	} {
		if got := (Config{GroupOf: leasename.GroupOf}).groupOfUnits(test.units).GroupID; got != test.want {
			t.Errorf("%q are in group %+v, want %+v", test.units, got, test.want)
		}
	}
}
