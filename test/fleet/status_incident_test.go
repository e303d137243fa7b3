package fleet_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/test/internal/fleet"
	"github.com/everyshard/everyshard/test/internal/images"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/probe"
	"github.com/everyshard/everyshard/test/internal/proxy"
)

// Left alone, each of these outages lasts for a lease duration. The fix is followed late, so one that began the wait again would overshoot the margin.
func TestFollowingTheFixIsNoSlowerThanWaiting(t *testing.T) {
	t.Parallel()
	const lease, margin = 40 * time.Second, 15 * time.Second
	kill := func(f *fleet.Fleet, ordinal int) { f.Kill(ordinal) }
	for name, test := range map[string]struct {
		fleet.Spec
		fault func(*fleet.Fleet, int)
		code  string
		// isQuicker means that the fix should beat the wait.
		isQuicker bool
	}{
		"a patched Deployment's pod dies":       {fleet.Spec{Deployment: true}, kill, "holder-gone", false},
		"a patched Deployment's pod freezes":    {fleet.Spec{Deployment: true}, (*fleet.Fleet).Freeze, "lease-expired", false},
		"an unpatched Deployment's pod dies":    {fleet.Spec{Deployment: true, Image: images.Stock}, kill, "holder-gone", true},
		"an unpatched Deployment's pod freezes": {fleet.Spec{Deployment: true, Image: images.Stock}, (*fleet.Fleet).Freeze, "lease-expired", false},
		"a StatefulSet's pod dies":              {fleet.Spec{Source: fleet.Failover}, kill, "holder-gone", false},
		"Argo CD's pod dies":                    {fleet.Spec{Source: fleet.Failover, Image: images.Argo}, kill, "pod-not-running", false},
		"Argo CD's pod freezes":                 {fleet.Spec{Source: fleet.Failover, Image: images.Argo}, (*fleet.Fleet).Freeze, "silent-member", false},
	} {
		t.Run(name, func(t *testing.T) {
			test.Buckets, test.Replicas, test.Probe.Duration = 4, 2, time.Second
			test.Timings = map[string]string{"lease-duration": lease.String(), "renew-deadline": "25s", "retry-period": "2s"}
			c := deployWithConsole(t, test.Spec)
			c.settle()
			c.AwaitCovered()
			victim := c.Ordinal(c.Recent()[0].Process)
			failed := time.Now()
			test.fault(c.Fleet, victim)

			problem := c.awaitProblem(test.code)
			if problem.Since.Sub(failed).Abs() > margin || problem.TakeoverAt.Sub(failed.Add(lease)).Abs() > margin || !strings.Contains(problem.Fix, "wait: another pod takes over at about") {
				t.Errorf("the pod failed at %v, and the problem is %+v", failed, problem)
			}
			if !test.isQuicker {
				time.Sleep(time.Until(failed.Add(lease - margin)))
			}
			changes := c.follow(problem.Fix)
			c.Await("the other pod to have every key", func() bool {
				return c.Covered() && !slices.ContainsFunc(c.Recent(), func(r journal.Reconcile) bool { return c.Ordinal(r.Process) == victim })
			})
			outage := time.Since(failed)
			t.Logf("the outage lasted %v with %d commands, and status expected %v", outage.Round(time.Second), changes, problem.TakeoverAt.Sub(failed).Round(time.Second))
			if outage > lease+margin || test.isQuicker != (outage < lease-margin) {
				t.Errorf("the outage lasted %v, and the fix was: %s", outage, problem.Fix)
			}
			c.awaitStatus("no problem", func(f *report.Fleet) bool { return f.Verdict == report.Covered })
		})
	}
}

// A pod whose writes are refused renews its Leases as soon as it can, where a new pod or a new Lease would mean a wait. So the fix must change nothing.
func TestFollowingTheFixKeepsPodsThatOnlyCannotWrite(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		fleet.Spec
		code string
	}{
		"a patched StatefulSet":   {fleet.Spec{Source: fleet.StatefulSet}, "stalled-record"},
		"a patched Deployment":    {fleet.Spec{Deployment: true}, "lease-expired"},
		"an unpatched Deployment": {fleet.Spec{Deployment: true, Image: images.Stock}, "lease-expired"},
	} {
		t.Run(name, func(t *testing.T) {
			test.Buckets, test.Replicas = 2, 1
			c := deployWithConsole(t, test.Spec)
			c.settle()
			c.Proxy.Set(proxy.When(proxy.IsLeaseWrite, proxy.Unavailable), c.Pod(0))
			if fix := c.awaitProblem(test.code).Fix; c.follow(fix) > 0 || !strings.Contains(fix, "writes") {
				t.Error("the fix should be to let the pod write again, and is:", fix)
			}
			c.Proxy.Set(nil, c.Pod(0))
			c.settle()
			c.AwaitCovered()
		})
	}
}

var patchedKinds = map[string]fleet.Spec{
	"in a StatefulSet": {Source: fleet.StatefulSet},
	"in a Deployment":  {Deployment: true},
	"in Argo CD":       {Source: fleet.StatefulSet, Image: images.Argo},
}

func TestStatusNamesWhatBlocksAMove(t *testing.T) {
	t.Parallel()
	for name, spec := range patchedKinds {
		t.Run(name, func(t *testing.T) {
			spec.Buckets, spec.Replicas = 2, 1
			c := deployWithConsole(t, spec)
			c.settle()
			// Either bucket may be the one to move.
			setFault := func(fault probe.Fault) {
				for bucket := range 2 {
					if spec.Image != images.Argo {
						c.SetFault(c.KeyIn(bucket), fault)
					} else if c.SetInSecret(bucket, probe.FaultEntry, string(fault)); fault == probe.Hang {
						c.AwaitEvent(journal.Ever, probe.Hanging, 0, bucket)
					}
				}
			}
			setFault(probe.Hang)
			c.Scale(2)
			problem := c.awaitProblem("move-blocked")
			names := func(bucket int) bool { return strings.Contains(problem.Message, fmt.Sprintf("%q", c.KeyIn(bucket))) }
			if !names(0) && !names(1) || !strings.Contains(problem.Message, "cannot leave pod "+c.Pod(0)) || c.follow(problem.Fix) > 0 {
				t.Errorf("the problem is %+v", problem)
			}
			c.everyshard("status probe --wait 1s").Expect(t, 1, "MOVING FROM TO WAITS FOR", "not settled after 1s")

			setFault(probe.NoFault)
			c.settle()
			c.awaitStatus("a bucket on each pod", func(f *report.Fleet) bool {
				return len(f.Pods) == 2 && !slices.ContainsFunc(f.Pods, func(p report.Pod) bool {
					return p.Version == report.EarlyVersion || p.Revision == "" || p.BucketCount != 2 || len(p.Buckets) != 1 && (p.Load == nil || *p.Load != 1)
				})
			})
		})
	}
}

func TestStatusNamesThePodWithTheOldBucketCount(t *testing.T) {
	c := deployWithConsole(t, fleet.Spec{Deployment: true, Buckets: 1, Replicas: 1, MayAbortStartup: true})
	c.settle()
	c.SetBuckets(4)
	c.Scale(2)
	problem := c.awaitProblem("old-bucket-count")
	if !strings.Contains(problem.Message, "pod "+c.Pod(0)+" still runs 1 bucket, where a new pod runs 4") || c.follow(problem.Fix) != 1 {
		t.Fatalf("the problem is %+v", problem)
	}
	c.settle()
	for _, pod := range c.awaitStatus("any report", func(*report.Fleet) bool { return true }).Pods {
		if pod.BucketCount != 4 || *pod.Load != 2 {
			t.Errorf("once the fleet had settled, pod %s had %d of %d buckets", pod.Name, *pod.Load, pod.BucketCount)
		}
	}
	c.AwaitEven(2)
}

func TestStatusCallsAPatchedPodStarting(t *testing.T) {
	t.Parallel()
	for name, spec := range patchedKinds {
		t.Run(name, func(t *testing.T) {
			spec.Buckets, spec.Replicas, spec.MayAbortStartup = 2, 1, true
			c := deployWithConsole(t, spec)
			c.settle()
			c.Proxy.SetForNewPods(proxy.When(proxy.IsLease, proxy.BlackHole))
			c.Scale(2)
			c.awaitStatus("a pod that is starting", func(f *report.Fleet) bool {
				if f.Mode == report.Mixed || slices.ContainsFunc(f.Pods, func(p report.Pod) bool { return p.Role == report.RoleStock }) {
					t.Fatalf("the fleet is %s, with the pods %+v", f.Mode, f.Pods)
				}
				return !f.Settled && slices.ContainsFunc(f.Pods, func(p report.Pod) bool { return p.Role == report.RoleStarting })
			})
		})
	}
}
