package tekton

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/test/internal/downstream"
	"github.com/everyshard/everyshard/test/internal/proxy"
	"github.com/everyshard/everyshard/test/internal/rig"
)

const (
	lag = 5 * time.Second
	// balanceTime is a little over the retry period, for which a new pod runs before it is given a share.
	balanceTime = 13 * time.Second
	runPeriod   = 500 * time.Millisecond
)

func eachController(t *testing.T, s setup, play func(*runs)) {
	builds := downstream.Find(t, "TEKTON")
	builds.Each(t, func(trial *downstream.Trial) { runController(trial, builds, s, play) })
}

func runController(trial *downstream.Trial, builds downstream.Builds, s setup, play func(*runs)) {
	controller.install(trial, builds, s)
	r := newRuns(trial)
	r.Launch()
	play(r)
	r.judge()
}

// In each round the older pod finishes its share of eight runs, and is deleted while the other has yet to hear of that.
func TestHandoffToAPodWithLateWatches(t *testing.T) {
	eachController(t, setup{buckets: 8, replicas: 2}, func(r *runs) {
		r.Repeat(func(int) bool {
			time.Sleep(balanceTime)
			giver, taker := r.Processes()[0], r.Processes()[1]
			r.lag.Set(lag, taker.Pod)
			for range 8 {
				r.create()
			}
			time.Sleep(lag / 2)
			r.Must(r.DeletePod(r.Context(), giver.Pod))
			r.AwaitReplacement(giver)
			return r.finish()
		})
	})
}

// Every pod's watches are half a second late.
func TestRestartsAndScalingUnderLoad(t *testing.T) {
	t.Parallel()
	for name, statefulSet := range map[string]bool{"Deployment": false, "StatefulSet": true} {
		t.Run(name, func(t *testing.T) {
			eachController(t, setup{buckets: 3, replicas: 3, statefulSet: statefulSet}, func(r *runs) {
				r.lag.Set(lag / 10)
				changes := []rig.Change{rig.Restarted, rig.WithReplicas(2), rig.WithReplicas(3)}
				r.Repeat(func(round int) bool {
					under(runPeriod, r.create, func() {
						time.Sleep(lag / 2)
						r.RollOut(changes[round%len(changes)])
						time.Sleep(lag / 2)
					})
					// Stock's third bucket waits for its pod.
					return statefulSet || r.finish()
				})
				r.RollOut(rig.WithReplicas(3))
			})
		})
	}
}

func TestKilledContainer(t *testing.T) {
	eachController(t, setup{buckets: 4, replicas: 2}, func(r *runs) {
		r.Repeat(func(int) bool {
			under(runPeriod, r.create, func() {
				time.Sleep(lag)
				p := r.Processes()[0]
				r.Must(p.Signal(os.Kill))
				r.AwaitReplacement(p)
			})
			return true
		})
	})
}

// Tekton's reconcilers keep some things in memory, so the first pod must go on doing all the work.
func TestASecondPodTakesNothingFromTheDefaultBucket(t *testing.T) {
	eachController(t, setup{buckets: 1, replicas: 1}, func(r *runs) {
		holders := func() (names []string) {
			list, err := r.Plane.Client().CoordinationV1().Leases(controller.namespace).List(r.Context(), metav1.ListOptions{})
			r.Must(err)
			for _, lease := range list.Items {
				if strings.HasSuffix(lease.Name, "-of-01") {
					names = append(names, *lease.Spec.HolderIdentity)
				}
			}
			return names
		}
		r.create()
		r.finish()
		before, since := holders(), time.Now()
		under(runPeriod, r.create, func() {
			r.RollOut(rig.WithReplicas(2))
			time.Sleep(2 * balanceTime)
		})
		isWrite := func(request *http.Request) bool { return isWork(request) && request.Method != http.MethodGet }
		writes := slices.DeleteFunc(r.Proxy.Requests(since, isWrite), func(request proxy.Request) bool { return request.Pod == r.Pod(0) })
		if after := holders(); len(writes) > 0 || !slices.Equal(before, after) {
			r.Wrong("reconcilers moved to the second pod, which made %d writes: their holders were %q, and are %q", len(writes), before, after)
		}
	})
}

// Stock's first pod keeps every bucket. Patched, each new pod gains a third of them, and goes through their finished runs.
func TestScalingUpOverFinishedRuns(t *testing.T) {
	const finished, batch = 800, 20
	eachController(t, setup{buckets: 6, replicas: 1}, func(r *runs) {
		for range finished / batch {
			for range batch {
				r.create()
			}
			r.Need("a batch of runs to finish", func() bool { return r.unfinished() == 0 })
		}
		time.Sleep(lag)
		since := time.Now()
		under(runPeriod, r.create, func() {
			r.RollOut(rig.WithReplicas(3))
			time.Sleep(3 * balanceTime)
		})
		r.finish()
		waits := r.waitsSince(since)
		if len(waits) == 0 {
			r.Fatal("no new run got a pod")
		}
		onNewPods := slices.DeleteFunc(r.Proxy.Requests(since, isWork), func(request proxy.Request) bool { return request.Pod == r.Pod(0) })
		if r.Image == downstream.Patched && len(onNewPods) == 0 {
			r.Wrong("the new pods took on no work")
		}
		r.Figure("while it scaled, %d new runs waited %.2f s for a pod at the median and %.2f s at most, and the new pods made %d requests",
			len(waits), waits[len(waits)/2].Seconds(), waits[len(waits)-1].Seconds(), len(onNewPods))
	})
}

// The new pod's workers never return, and it never counts as available.
func TestRolloutThatSticks(t *testing.T) {
	eachController(t, setup{buckets: 8, replicas: 2}, func(r *runs) {
		r.Proxy.SetForNewPods(proxy.When(isWork, proxy.BlackHole))
		r.Must(r.Update(r.Context(), rig.Restarted, rig.WithMinReadySeconds(590)))
		under(runPeriod, r.create, func() { time.Sleep(3 * balanceTime) })
	})
}

func TestControllerUpgradeAndRollback(t *testing.T) {
	builds := downstream.Find(t, "TEKTON")
	builds.Across(t, func(trial *downstream.Trial) {
		runController(trial, builds, setup{buckets: 4, replicas: 2, image: downstream.Stock}, func(r *runs) {
			for _, image := range []string{downstream.Patched, downstream.Stock} {
				under(runPeriod, r.create, func() { r.RollOut(withImage(image), rig.WithMinReadySeconds(int32(balanceTime.Seconds()))) })
			}
		})
	})
}
