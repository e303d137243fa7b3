package fleet

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/everyshard/everyshard/internal/injected/report"
	"github.com/everyshard/everyshard/test/fleet/internal/probe"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// These two show the faults, and that the judge sees them.

func TestStockLosesBuckets(t *testing.T) {
	f := deploy(t, spec{image: stock, buckets: 8, replicas: 4})
	f.keep(like("0 1 2 3 - - - -"), 3*retryPeriod)
	f.wantNoLog(ever, warning, "")
}

func TestStockSurplusPodsDuplicateTheFleet(t *testing.T) {
	f := deploy(t, spec{image: stock, buckets: 2, replicas: 4, mayOverlap: true})
	f.reach(like("* *"))
	f.await("overlapping reconciles", func() bool { return len(f.overlaps()) > 0 })
}

func TestEveryKeyHasOneOwner(t *testing.T) {
	t.Parallel()
	for _, s := range []spec{
		{image: patched, buckets: 8, replicas: 4},
		{image: patched, buckets: 6, replicas: 2},
		{image: patched, buckets: 10, replicas: 3},
		{image: patched, buckets: 10, replicas: 1},
		{image: patched, buckets: 2, replicas: 2},
		{image: patched, buckets: 2, replicas: 4},
		{image: library, buckets: 8, replicas: 4},
		{image: library, buckets: 2, replicas: 4},
	} {
		t.Run(fmt.Sprintf("%s %d buckets on %d", s.image, s.buckets, s.replicas), func(t *testing.T) {
			s.keysPerBucket = 5
			f := deploy(t, s)
			for ordinal := range s.replicas {
				f.await("every pod to start", func() bool { return f.hasLogged(ordinal, anySeverity, rig.ReadyLine) })
			}
			f.keep(balanced(s.replicas), 3*retryPeriod)
			// A pod in Lease mode would have made more.
			f.wantLeases(1)
		})
	}
}

func TestStartupLine(t *testing.T) {
	eachSource(t, []source{inferred, declared, statefulSet, failover}, func(t *testing.T, s source) {
		f := deploy(t, spec{buckets: 8, replicas: 4, source: s})
		l := f.reach(balanced(4))
		for ordinal := range 4 {
			line := fmt.Sprintf("StatefulSet mode, 4 replicas (source: %s), 8 buckets, holding %s", s, report.FormatBuckets(l.heldBy(ordinal)))
			f.await(line, func() bool { return f.hasLogged(ordinal, info, regexp.QuoteMeta(line)) })
		}
	})
}

// Above ten buckets, stock gives pod 2 the name of pod 10.
func TestHomesAreStocks(t *testing.T) {
	t.Parallel()
	for buckets, want := range map[int]string{4: "0 1 2 3", 12: "0 1 2 3 ? ? ? ? ? ? ? ?"} {
		t.Run(fmt.Sprint(buckets, " buckets"), func(t *testing.T) {
			f := deploy(t, spec{image: stock, buckets: buckets, replicas: 4, keysPerBucket: 4})
			f.await("the stock pods", func() bool { return like("0 1 2 3").matches(f.layout()[:4]) })
			f.rollOut(f.withImage(patched), withPartition(2))
			f.keep(like(want), 3*retryPeriod)
			if f.process(1).Image != stock || f.process(2).Image != patched {
				t.Error("the fleet is not half stock and half patched")
			}
		})
	}
}

func TestFirstPodDoesNotWaitForItsPeers(t *testing.T) {
	eachSource(t, countSources, func(t *testing.T, s source) {
		f := deploy(t, spec{buckets: 6, replicas: 3, source: s, pending: []int{1, 2}})
		if s == inferred {
			f.reach(like("0 0 0 0 0 0"))
		} else {
			f.reach(like("0 - - 0 0 0"))
		}
		f.revive(1, 2)
		f.reach(balanced(3))
	})
}

func TestLeaseModeSaysWhy(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		spec              spec
		severity, message string
	}{
		"no variables":        {spec{leaseMode: true}, info, "STATEFUL_CONTROLLER_ORDINAL"},
		"no service name":     {spec{leaseMode: true, env: env{"STATEFUL_CONTROLLER_ORDINAL": "probe-0"}}, errorLevel, "STATEFUL_SERVICE_NAME"},
		"no ordinal":          {spec{env: env{"STATEFUL_CONTROLLER_ORDINAL": "probe-5d9c-x2k"}}, errorLevel, `STATEFUL_CONTROLLER_ORDINAL="probe-5d9c-x2k"`},
		"trailing whitespace": {spec{env: env{"STATEFUL_CONTROLLER_ORDINAL": "probe-0 "}}, errorLevel, `STATEFUL_CONTROLLER_ORDINAL="probe-0 "`},
	} {
		t.Run(name, func(t *testing.T) {
			tc.spec.buckets, tc.spec.replicas = 3, 1
			f := deploy(t, tc.spec)
			f.awaitLog(ever, tc.severity, "Lease mode.*"+tc.message)
			f.reach(like("0 0 0"))
			f.wantLeases(3)
		})
	}
}

func TestMalformedVariableKeepsTheHomeAndBorrowsNothing(t *testing.T) {
	f := deploy(t, spec{buckets: 6, replicas: 3, source: statefulSet})
	f.reach(balanced(3))
	f.rollOut(withVar(countVar, "three"), withPartition(2))
	f.awaitLog(ever, errorLevel, countVar+`="three"`)
	f.keep(like("0 1 2 ? ? ?").withoutLoansOn(2), 2*retryPeriod)
}

func TestDirectCallerForwardsToThePodThatReconciles(t *testing.T) {
	eachRoute(t, func(t *testing.T, image string) {
		f := deploy(t, spec{image: image, buckets: 8, replicas: 4, source: declared, keysPerBucket: 5, probe: probe.Settings{Direct: true}})
		reconciledBy := map[string]string{}
		f.await("every key to be reconciled, and forwarded by every pod", func() bool {
			for _, r := range f.journal.Reconciles(ever) {
				reconciledBy[r.Key] = f.podURL(ordinalOf(r.Process), 80)
			}
			return len(reconciledBy) == len(f.bucketOf) && len(f.journal.Events(probe.Forwarded, ever)) == 4*len(f.bucketOf)
		})
		for _, e := range f.journal.Events(probe.Forwarded, ever) {
			if e.Bucket != reconciledBy[e.Key] {
				t.Errorf("%s forwards %s to %s, and %s reconciles it", e.Process.Pod, e.Key, e.Bucket, reconciledBy[e.Key])
			}
		}
		if homes := f.layoutSince(ever)[:4]; !like("0 1 2 3").matches(homes) {
			t.Errorf("the homes are on [%v]", homes)
		}
	})
}

func TestUnrelatedUpdateCausesNoHandoff(t *testing.T) {
	f := deploy(t, spec{buckets: 8, replicas: 4, source: statefulSet})
	f.awaitRollout()
	f.keep(balanced(4), 2*retryPeriod)
	since := time.Now()
	f.rollOut(func(set *appsv1.StatefulSet) { set.Labels = map[string]string{"team": "blue"} })
	f.rollOut(withMinReadySeconds(1))
	f.rollOut(withPartition(4), restarted)
	f.keep(balanced(4), 3*retryPeriod)
	f.wantNoHandoff(since)
	f.wantNoLog(since, warning, "")
}
