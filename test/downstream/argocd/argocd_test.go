package argocd

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/test/internal/downstream"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// Every scenario is also judged for rollbacks, repeated hooks and failed syncs.

// duringSyncs syncs to a new commit in each round, and disturbs the apply.
func duringSyncs(disturb func(i *install, round int)) func(*install) {
	return func(i *install) {
		i.synced()
		i.Repeat(func(round int) bool {
			i.push()
			i.duringApply(i.sync)
			disturb(i, round)
			return i.mend(i.synced())
		})
	}
}

// mend gives the next round a fair start after one that did not settle, as a user would.
func (i *install) mend(settled bool) bool {
	if !settled {
		i.refresh()
		i.Within(patience/3, func() bool { return len(i.unlike("Synced", 0)) == 0 })
	}
	return settled
}

func restart(i *install, _ int) {
	p := i.Processes()[0]
	i.Must(i.DeletePod(i.Context(), p.Pod))
	i.AwaitReplacement(p)
}

func TestRestartDuringASync(t *testing.T) {
	each(t, setup{replicas: 1, apps: 2}, duringSyncs(restart))
}

// The restart comes while the hooks run, so the next process has a sync to finish.
func TestRestartWithALateListOfProjects(t *testing.T) {
	each(t, setup{replicas: 1, apps: 2, hook: true}, func(i *install) {
		i.synced()
		i.Proxy.Set(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if strings.HasSuffix(r.URL.Path, "/appprojects") {
				time.Sleep(time.Second)
			}
			server.ServeHTTP(w, r)
		}, i.Pod(0))
		i.Repeat(func(round int) bool {
			i.push()
			i.sync()
			time.Sleep(hookTime / 2)
			restart(i, round)
			return i.mend(i.synced())
		})
	})
}

func TestKillDuringASync(t *testing.T) {
	each(t, setup{replicas: 1, apps: 2, hook: true}, duringSyncs(func(i *install, _ int) {
		p := i.Processes()[0]
		i.Must(p.Signal(os.Kill))
		i.AwaitReplacement(p)
	}))
}

func TestMoveDuringASync(t *testing.T) {
	each(t, setup{replicas: 2, apps: 2}, duringSyncs(func(i *install, round int) { i.pin((round + 1) % 2) }))
}

// Even rounds move the cluster as the syncs start, and odd ones while their hooks run.
func TestMoveDuringAHook(t *testing.T) {
	each(t, setup{replicas: 2, apps: 6, hook: true}, func(i *install) {
		i.synced()
		i.Repeat(func(round int) bool {
			i.push()
			i.sync()
			time.Sleep(300*time.Millisecond + time.Duration(round%2)*hookTime)
			i.pin((round + 1) % 2)
			return i.mend(i.synced())
		})
	})
}

func TestMoveAwayAndBack(t *testing.T) {
	each(t, setup{replicas: 2, apps: 2, manual: true}, func(i *install) {
		i.Repeat(func(int) bool {
			i.sync()
			settled := i.synced()
			i.pin(1)
			time.Sleep(time.Second)
			i.push()
			i.refresh()
			settled = i.settle("OutOfSync", 1) && settled
			i.pin(0)
			return i.settle("OutOfSync", 1) && settled
		})
	})
}

func TestMoveToAReplicaWithALateWatch(t *testing.T) {
	const lag = 10 * time.Second
	each(t, setup{replicas: 2, hook: true}, func(i *install) {
		i.synced()
		i.Repeat(func(round int) bool {
			taker := (round + 1) % 2
			i.lag.Set(lag, i.Pod(taker))
			i.push()
			i.duringApply(i.refresh)
			i.pin(taker)
			time.Sleep(2 * lag)
			return i.mend(i.synced())
		})
	})
}

func TestSoleReplicaOnTheHostsNetwork(t *testing.T) {
	each(t, setup{replicas: 1, clusters: 4, unpinned: true, env: map[string]string{"HOSTNAME": "ip-10-0-1-23"}}, func(i *install) { i.synced() })
}

// Early releases of Argo CD 3 cannot list their clusters without that key.
func TestMissingSecretKey(t *testing.T) {
	each(t, setup{replicas: 2, clusters: 4, unpinned: true, keyless: true}, func(i *install) {
		i.synced()
		if strings.Contains(i.get("/metrics"), "\neveryshard_cluster_list_failing 1\n") {
			i.Figure("the metric shows a failing list")
			if !i.Within(patience, func() bool {
				events, err := i.Plane.Client().CoreV1().Events(i.Workload.Namespace).List(i.Context(), metav1.ListOptions{FieldSelector: "reason=ClustersUnlisted"})
				return err == nil && len(events.Items) > 0
			}) {
				i.Wrong("no Event says that the list fails")
			}
		}
		i.setInSecret("argocd-secret", "server.secretkey", "unused")
		i.push()
		i.refresh()
		i.synced()
	})
}

func TestVariableThatCountsTooManyReplicas(t *testing.T) {
	env := map[string]string{replicasVar: "3", "ARGOCD_CONTROLLER_SHARDING_ALGORITHM": "round-robin"}
	each(t, setup{replicas: 2, clusters: 3, unpinned: true, env: env}, func(i *install) { i.synced() })
}

// A duplicate is added during a sync, and deleted. Then a deleted ConfigMap must be healed.
func TestDuplicateSecrets(t *testing.T) {
	each(t, setup{replicas: 2, unpinned: true}, func(i *install) {
		client := i.Plane.Client().CoreV1()
		i.synced()
		i.Repeat(func(round int) bool {
			duplicate := fmt.Sprint("duplicate-", round)
			i.push()
			i.duringApply(i.sync)
			i.register(duplicate, 0)
			settled := i.synced()
			i.Must(client.Secrets(i.Workload.Namespace).Delete(i.Context(), duplicate, metav1.DeleteOptions{}))
			time.Sleep(quiet)
			i.duringApply(func() {
				i.Must(client.ConfigMaps(i.destination()).Delete(i.Context(), "app-0", metav1.DeleteOptions{}))
			})
			return i.mend(i.synced() && settled)
		})
	})
}

func TestScalingDuringSyncs(t *testing.T) {
	t.Parallel()
	for name, dynamic := range map[string]bool{"StatefulSet": false, "dynamic": true} {
		t.Run(name, func(t *testing.T) {
			env := map[string]string{"ARGOCD_CONTROLLER_SHARDING_ALGORITHM": map[bool]string{false: "round-robin", true: "rendezvous-url"}[dynamic]}
			each(t, setup{replicas: 2, clusters: 4, unpinned: true, dynamic: dynamic, env: env}, duringSyncs(func(i *install, round int) {
				replicas := 3 - round%2
				if dynamic {
					i.RollOut(rig.WithReplicas(replicas))
				} else {
					i.RollOut(rig.WithReplicas(replicas), rig.WithVar(replicasVar, fmt.Sprint(replicas)))
				}
			}))
		})
	}
}

func TestFailover(t *testing.T) {
	each(t, setup{replicas: 2, env: map[string]string{"EVERYSHARD_FAILOVER": "true"}}, func(i *install) {
		i.synced()
		i.push()
		i.duringApply(i.sync)
		p, err := i.Kubelet.Running(i.Pod(0))
		i.Must(err)
		i.Kubelet.Hold(p.Pod)
		i.Must(p.Signal(os.Kill))
		killed := time.Now()
		if i.synced() {
			i.Figure("synced %v after the kill", (time.Since(killed) - quiet).Round(time.Second))
		}
	})
}

// The cluster moves each way between the two builds, and is synced after each move.
func TestUpgradeAndRollback(t *testing.T) {
	builds := downstream.Find(t, "ARGOCD")
	builds.Across(t, func(trial *downstream.Trial) {
		run(trial, builds, setup{replicas: 2, hook: true, image: downstream.Stock}, func(i *install) {
			i.synced()
			for _, image := range []string{downstream.Patched, downstream.Stock} {
				for _, partition := range []int32{1, 0} {
					i.RollOut(rig.WithPartition(partition), func(set *appsv1.StatefulSet) { set.Spec.Template.Spec.Containers[0].Image = image })
					for _, shard := range []int{1, 0} {
						i.pin(shard)
						time.Sleep(quiet)
						i.push()
						i.refresh()
						i.synced()
					}
				}
			}
		})
	})
}
