package fleet_test

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/everyshard/everyshard/internal/injected/ordinal"
	"github.com/everyshard/everyshard/test/internal/fleet"
	"github.com/everyshard/everyshard/test/internal/images"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/judge"
	"github.com/everyshard/everyshard/test/internal/probe"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// These two show the faults, and that the judge sees them.

func TestStockLosesBuckets(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Image: images.Stock, Buckets: 8, Replicas: 4})
	f.Keep(fleet.Like("0 1 2 3 - - - -"))
	f.WantNoLog(journal.Ever, fleet.Warning, "")
}

func TestStockSurplusPodsDuplicateTheFleet(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Image: images.Stock, Buckets: 2, Replicas: 4, MayOverlap: true})
	f.Reach(fleet.Like("* *"))
	f.Await("overlapping reconciles", func() bool { return len(f.Overlaps()) > 0 })
}

func TestCoreEveryKeyHasOneOwner(t *testing.T) {
	t.Parallel()
	for _, s := range []fleet.Spec{
		{Image: images.Patched, Buckets: 8, Replicas: 4},
		{Image: images.Patched, Buckets: 6, Replicas: 2},
		{Image: images.Patched, Buckets: 10, Replicas: 3},
		{Image: images.Patched, Buckets: 10, Replicas: 1},
		{Image: images.Patched, Buckets: 2, Replicas: 2},
		{Image: images.Patched, Buckets: 2, Replicas: 4},
		{Image: images.Library, Buckets: 8, Replicas: 4},
		{Image: images.Library, Buckets: 2, Replicas: 4},
	} {
		t.Run(fmt.Sprintf("%s %d buckets on %d", s.Image, s.Buckets, s.Replicas), func(t *testing.T) {
			s.KeysPerBucket = 5
			f := fleet.Deploy(t, s)
			for ordinal := range s.Replicas {
				f.AwaitLogOf(fleet.Info, rig.ReadyLine, ordinal)
			}
			f.Keep(fleet.Balanced(s.Replicas))
			// A pod in Lease mode would have made more.
			f.AwaitLeases(1)
		})
	}
}

func TestStartupLine(t *testing.T) {
	fleet.EachSource(t, []fleet.Source{fleet.Inferred, fleet.Declared, fleet.StatefulSet, fleet.Failover}, func(t *testing.T, s fleet.Source) {
		f := fleet.Deploy(t, fleet.Spec{Buckets: 8, Replicas: 4, Source: s})
		l := f.Reach(fleet.Balanced(4))
		for pod := range 4 {
			line := fmt.Sprintf("StatefulSet mode, 4 replicas (source: %s), 8 buckets, holding %s", s, ordinal.FormatBuckets(l.HeldBy(fmt.Sprint(pod))))
			f.AwaitLogOf(fleet.Info, regexp.QuoteMeta(line), pod)
		}
	})
}

// Above ten buckets, stock gives pod 2 the name of pod 10.
func TestHomesAreStocks(t *testing.T) {
	t.Parallel()
	for buckets, want := range map[int]string{4: "0 1 2 3", 12: "0 1 2 3 ? ? ? ? ? ? ? ?"} {
		t.Run(fmt.Sprint(buckets, " buckets"), func(t *testing.T) {
			f := fleet.Deploy(t, fleet.Spec{Image: images.Stock, Buckets: buckets, Replicas: 4, KeysPerBucket: 4})
			f.Await("the stock pods", func() bool { return fleet.Like("0 1 2 3").Matches(f.Layout()[:4]) })
			f.RollOut(f.WithImage(images.Patched), rig.WithPartition(2))
			f.Keep(fleet.Like(want))
			if f.Process(1).Image != images.Stock || f.Process(2).Image != images.Patched {
				t.Error("the fleet is not half stock and half patched")
			}
		})
	}
}

func TestFirstPodDoesNotWaitForItsPeers(t *testing.T) {
	fleet.EachSource(t, countSources, func(t *testing.T, s fleet.Source) {
		f := fleet.Deploy(t, fleet.Spec{Buckets: 6, Replicas: 3, Source: s, Pending: []int{1, 2}})
		if s == fleet.Inferred {
			f.Reach(fleet.Like("0 0 0 0 0 0"))
		} else {
			f.Reach(fleet.Like("0 - - 0 0 0"))
		}
		f.Revive(1, 2)
		f.Reach(fleet.Balanced(3))
	})
}

func TestLeaseModeSaysWhy(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		spec              fleet.Spec
		severity, message string
	}{
		"no variables":        {fleet.Spec{LeaseMode: true}, fleet.Info, "STATEFUL_CONTROLLER_ORDINAL"},
		"no service name":     {fleet.Spec{LeaseMode: true, Env: env{"STATEFUL_CONTROLLER_ORDINAL": "probe-0"}}, fleet.Error, "STATEFUL_SERVICE_NAME"},
		"no ordinal":          {fleet.Spec{Env: env{"STATEFUL_CONTROLLER_ORDINAL": "probe-5d9c-x2k"}}, fleet.Error, `STATEFUL_CONTROLLER_ORDINAL="probe-5d9c-x2k"`},
		"trailing whitespace": {fleet.Spec{Env: env{"STATEFUL_CONTROLLER_ORDINAL": "probe-0 "}}, fleet.Error, `STATEFUL_CONTROLLER_ORDINAL="probe-0 "`},
	} {
		t.Run(name, func(t *testing.T) {
			tc.spec.Buckets, tc.spec.Replicas = 3, 1
			f := fleet.Deploy(t, tc.spec)
			f.AwaitLog(journal.Ever, tc.severity, "Lease mode.*"+tc.message)
			f.AwaitLeases(3 + 1) // With its slot.
			f.Reach(fleet.Like("0 0 0"))
		})
	}
}

func TestMalformedVariableKeepsTheHomeAndBorrowsNothing(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Buckets: 6, Replicas: 3, Source: fleet.StatefulSet})
	f.Reach(fleet.Balanced(3))
	f.RollOut(rig.WithVar(countVar, "three"), rig.WithPartition(2))
	f.AwaitLog(journal.Ever, fleet.Error, countVar+`="three"`)
	f.Keep(fleet.Like("0 1 2 ? ? ?").WithoutLoansOn(2))
}

func TestDirectCallerForwardsToThePodThatReconciles(t *testing.T) {
	fleet.EachRoute(t, func(t *testing.T, image string) {
		f := fleet.Deploy(t, fleet.Spec{Image: image, Buckets: 8, Replicas: 4, Source: fleet.Declared, KeysPerBucket: 5, Probe: probe.Settings{Direct: true}})
		reconciledBy := map[string]string{}
		f.Await("every key to be reconciled, and forwarded by every pod", func() bool {
			for _, r := range f.Journal.Reconciles(journal.Ever) {
				reconciledBy[r.Key] = f.Workload.PodURL(f.Ordinal(r.Process), 80)
			}
			return len(reconciledBy) == len(f.BucketOf) && len(f.Journal.Events(journal.Ever, probe.Forwarded)) == 4*len(f.BucketOf)
		})
		for _, e := range f.Journal.Events(journal.Ever, probe.Forwarded) {
			if e.Bucket != reconciledBy[e.Key] {
				t.Errorf("%s forwards %s to %s, and %s reconciles it", e.Process.Pod, e.Key, e.Bucket, reconciledBy[e.Key])
			}
		}
		if homes := f.LayoutSince(journal.Ever)[:4]; !fleet.Like("0 1 2 3").Matches(homes) {
			t.Errorf("the homes are on [%v]", homes)
		}
	})
}

func TestOnlyADirectCallerWithNoCountIsWarned(t *testing.T) {
	t.Parallel()
	direct := probe.Settings{Direct: true}
	for name, tc := range map[string]struct {
		spec     fleet.Spec
		warnings int
	}{
		"direct":               {fleet.Spec{Probe: direct}, 1},
		"direct, library":      {fleet.Spec{Probe: direct, Image: images.Library}, 1},
		"direct, with a count": {fleet.Spec{Probe: direct, Source: fleet.Declared}, 0},
		"sharedmain":           {fleet.Spec{}, 0},
		"own main, library":    {fleet.Spec{Image: images.Library}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			tc.spec.Buckets, tc.spec.Replicas = 6, 3
			f := fleet.Deploy(t, tc.spec)
			if tc.warnings > 0 {
				f.Keep(fleet.Like("0 1 2 - - -"))
			} else {
				f.Await("every key to be reconciled", func() bool { return len(judge.Owners(f.Recent())) == len(f.BucketOf) })
			}
			for ordinal := range 3 {
				f.AwaitLogOf(fleet.Info, rig.ReadyLine, ordinal)
				// The call has no context, so the line is in the format of Knative's fallback logger.
				lines := f.LoggedBy(f.Process(ordinal), "", `calls NewStatefulSetBucketAndSet itself`)
				if len(lines) != tc.warnings {
					t.Errorf("pod %d gave %d warnings, want %d", ordinal, len(lines), tc.warnings)
				}
				for _, line := range lines {
					if !regexp.MustCompile(`"level":"warn".*set ` + countVar).MatchString(line.Message) {
						t.Errorf("this is no warning that names the variable: %s", line.Message)
					}
				}
			}
		})
	}
}

func TestUnrelatedUpdateCausesNoHandoff(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Buckets: 8, Replicas: 4, Source: fleet.StatefulSet, Timings: longLease})
	f.AwaitRollout()
	f.Keep(fleet.Balanced(4))
	since := time.Now()
	f.RollOut(func(set *appsv1.StatefulSet) { set.Labels = map[string]string{"team": "blue"} })
	f.RollOut(rig.WithMinReadySeconds(1))
	f.RollOut(rig.WithPartition(4), rig.Restarted)
	f.Keep(fleet.Balanced(4))
	f.WantNoHandoff(since)
	f.WantNoLog(since, fleet.Warning, "")
}
