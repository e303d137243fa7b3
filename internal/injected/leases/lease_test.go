package leases

import "testing"

func TestGroupsOfOneReconcilerShareAFamily(t *testing.T) {
	for _, test := range []struct {
		units []string
		want  GroupID
	}{
		{[]string{"ctl.queue.00-of-01"}, GroupID{"ctl.queue.", 1}},
		{[]string{"ctl.queue.00-of-02", "ctl.queue.01-of-02"}, GroupID{"ctl.queue.", 2}},
		{[]string{"ctl.v2.00-of-01"}, GroupID{"ctl.v2.", 1}},
		{[]string{"autoscaler-bucket-00-of-01"}, GroupID{"autoscaler-bucket-", 1}},
		{[]string{"own-a", "own-b"}, GroupID{"own-a", 2}},
		{[]string{"odd.00-of-07"}, GroupID{"odd.00-of-07", 1}},
	} {
		if got := NewGroup(test.units).GroupID; got != test.want {
			t.Errorf("%q are in group %+v, want %+v", test.units, got, test.want)
		}
	}
}
