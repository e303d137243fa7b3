package leasemode

import (
	"strings"
	"testing"
)

func TestPodsShareARevisionOnlyWithinARollout(t *testing.T) {
	type pod struct{ build, name, host string }
	long := strings.Repeat("x", 57)
	for name, test := range map[string]struct {
		a, b pod
		same bool
	}{
		"one ReplicaSet":                     {pod{"v1", "ctl-5d8f7-x2kzq", "node-a"}, pod{"v1", "ctl-5d8f7-24567", "node-b"}, true},
		"two ReplicaSets":                    {pod{"v1", "ctl-5d8f7-x2kzq", ""}, pod{"v1", "ctl-77c9b-x2kzq", ""}, false},
		"names that were cut":                {pod{"v1", long + "5x2kzq", ""}, pod{"v1", long + "7bcdfg", ""}, false},
		"one is named only by its host":      {pod{"v1", "ctl-5d8f7-x2kzq", ""}, pod{"v1", "", "ctl-5d8f7-bcdfg"}, true},
		"one StatefulSet":                    {pod{"v1", "ctl-9", ""}, pod{"v1", "ctl-10", ""}, true},
		"two StatefulSets":                   {pod{"v1", "ctl-0", ""}, pod{"v1", "canary-0", ""}, false},
		"two builds":                         {pod{"v1", "ctl-0", ""}, pod{"v2", "ctl-1", ""}, false},
		"unnamed, on the hosts' networks":    {pod{"v1", "", "ip-10-0-1-23"}, pod{"v1", "", "ip-10-0-2-7"}, true},
		"the same, and with different build": {pod{"v1", "", "ip-10-0-1-23"}, pod{"v2", "", "ip-10-0-1-23"}, false},
	} {
		if same := revisionOf(test.a.build, test.a.name, test.a.host) == revisionOf(test.b.build, test.b.name, test.b.host); same != test.same {
			t.Errorf("%s: the same revision: %t", name, same)
		}
	}
}
