package argocd

import (
	"fmt"
	"net/http"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/everyshard/everyshard/sharding"
	"github.com/everyshard/everyshard/test/internal/downstream"
	"github.com/everyshard/everyshard/test/internal/proxy"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// onPatched plays a scenario of which stock has no counterpart.
func onPatched(t *testing.T, s setup, play func(*install)) {
	builds := downstream.Find(t, "ARGOCD")
	delete(builds.Paths, downstream.Stock)
	builds.Each(t, func(trial *downstream.Trial) { run(trial, builds, s, play) })
}

func (i *install) split(on bool) {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"%t"}}}`, sharding.SplitAnnotation, on)
	_, err := i.Plane.Client().CoreV1().Secrets(i.Workload.Namespace).Patch(i.Context(), "cluster-0", types.MergePatchType, patch, metav1.PatchOptions{})
	i.Must(err)
}

var appsHeld = regexp.MustCompile(`(?m)^everyshard_cluster_apps_held (\d+)$`)

// awaitLoads waits until the running pods hold all the apps, and their numbers, in rising order, are as wanted.
func (i *install) awaitLoads(what string, wanted func(loads []int) bool) (loads []int) {
	if !i.Within(patience, func() bool {
		time.Sleep(time.Second / 2)
		total := 0
		loads = nil
		for _, match := range appsHeld.FindAllStringSubmatch(i.get("/metrics"), -1) {
			load, _ := strconv.Atoi(match[1])
			loads, total = append(loads, load), total+load
		}
		slices.Sort(loads)
		return total == i.apps && wanted(loads)
	}) {
		i.Wrong("want %s, and the pods hold %v apps", what, loads)
	}
	return loads
}

func (i *install) awaitSplit(on bool) (loads []int) {
	return i.awaitLoads(fmt.Sprint("a cluster whose split is ", on), func(loads []int) bool {
		return on && loads[0] > 0 || !on && loads[len(loads)-1] == i.apps
	})
}

// wantOneChangeOfOwner requires that no app has been written to by one pod, then another, and then another or the first again.
func (i *install) wantOneChangeOfOwner(since time.Time) {
	writers := map[string][]string{}
	for _, r := range i.Proxy.Requests(since, func(r *http.Request) bool {
		return r.Method != http.MethodGet && path.Base(path.Dir(r.URL.Path)) == "applications"
	}) {
		app := path.Base(r.URL.Path)
		writers[app] = slices.Compact(append(writers[app], r.Pod))
	}
	if len(writers) != i.apps {
		i.Wrong("only %d apps were written to", len(writers))
	}
	for app, pods := range writers {
		if len(pods) > 2 {
			i.Wrong("%s was worked on by %v", app, pods)
		}
	}
}

// The change comes as the syncs start, while their hooks run, or during the apply. From the fifth round on, one pod's watch is late.
func TestSplitAndJoinDuringSyncs(t *testing.T) {
	onPatched(t, setup{replicas: 3, apps: 12, hook: true, unpinned: true}, func(i *install) {
		i.synced()
		i.Repeat(func(round int) bool {
			if round >= 4 {
				i.lag.Set(3*time.Second, i.Pod(round%3))
			}
			since, on := time.Now(), round%2 == 0
			if i.push(); round%3 == 2 {
				i.duringApply(i.sync)
			} else {
				i.sync()
				time.Sleep(300*time.Millisecond + time.Duration(round%3)*hookTime)
			}
			i.split(on)
			i.awaitSplit(on)
			settled := i.synced()
			i.wantOneChangeOfOwner(since)
			if exported := strings.Count(i.get("/metrics"), "\nargocd_app_info{"); exported != i.apps {
				i.Wrong("the pods export %d apps", exported)
			}
			return i.mend(settled)
		})
		i.split(true)
		i.awaitSplit(true)
		if !i.Within(patience, func() bool { return strings.Count(i.get("/metrics"), "\nargocd_cluster_info{") == 1 }) {
			i.Wrong("the cluster's metrics do not come from one pod")
		}
	})
}

// A kill comes during the first apply. A hook that the killed pod has just created is repeated, whether or not the cluster is split.
func TestSplitThroughScalingAndKills(t *testing.T) {
	onPatched(t, setup{replicas: 2, apps: 12, hook: true, unpinned: true}, func(i *install) {
		i.split(true)
		i.awaitSplit(true)
		duringSyncs(func(i *install, round int) {
			p := i.Processes()[0]
			switch round % 4 {
			case 0, 3:
				i.RollOut(rig.WithReplicas(3 - round%2))
			case 1:
				time.Sleep(applyTime / 2)
				i.Must(p.Signal(os.Kill))
				i.AwaitReplacement(p)
			case 2:
				restart(i, round)
			}
			i.awaitSplit(true)
		})(i)
	})
}

// The managed cluster answers no list until a sync that began after the pin has ended.
func TestMoveToAReplicaThatListsSlowly(t *testing.T) {
	each(t, setup{replicas: 2, apps: 2, slowLists: new(sync.RWMutex)}, func(i *install) {
		i.synced()
		time.Sleep(15 * time.Second) // A replica trusts a peer's slot once it has seen that renewed.
		i.slowLists.Lock()
		i.pin(1)
		time.Sleep(quiet)
		i.push()
		i.refresh()
		i.synced()
		i.slowLists.Unlock()
		time.Sleep(quiet)
		since := time.Now()
		i.push()
		i.refresh()
		i.synced()
		if !slices.ContainsFunc(i.Proxy.Requests(since, func(r *http.Request) bool { return r.Method == http.MethodPatch }), func(r proxy.Request) bool { return r.Pod == i.Pod(1) }) {
			i.Wrong("the cluster has not moved")
		}
	})
}

// One cluster has half the apps, which are aimed at their cluster's name, and six have the rest.
func TestBalancedThroughScaling(t *testing.T) {
	env := map[string]string{"ARGOCD_CONTROLLER_SHARDING_ALGORITHM": "balanced", "EVERYSHARD_LEASE_DURATION": "12s"}
	onPatched(t, setup{replicas: 2, clusters: 7, apps: 12, unpinned: true, env: env, aim: func(app int) int { return max(0, app-5) }}, func(i *install) {
		want := func(loads ...int) {
			i.awaitLoads(fmt.Sprint(loads), func(got []int) bool { return slices.Equal(got, loads) })
		}
		i.synced()
		want(6, 6)
		i.push()
		i.duringApply(i.sync)
		i.RollOut(rig.WithReplicas(3))
		want(3, 3, 6)
		i.synced()
		i.split(true)
		i.awaitLoads("the heavy cluster spread", func(loads []int) bool { return loads[2] < 8 && !slices.Equal(loads, []int{3, 3, 6}) })
		i.push()
		i.refresh()
		i.synced()
	})
}
