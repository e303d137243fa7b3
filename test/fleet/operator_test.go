package fleet_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/test/internal/fleet"
	"github.com/everyshard/everyshard/test/internal/images"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/judge"
	"github.com/everyshard/everyshard/test/internal/probe"
	"github.com/everyshard/everyshard/test/internal/proxy"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// Every fleet ends with a check that no two reconciles of a key overlapped, and no two leaders.

const (
	controllersVar = "EVERYSHARD_CONTROLLERS"
	shardByVar     = "EVERYSHARD_SHARD_BY"
	bucketsVar     = "EVERYSHARD_BUCKETS"
)

// operator has enough keys for each of a few pods to get some.
func operator(replicas int) fleet.Spec {
	return fleet.Spec{Image: images.Operator, Buckets: 6, KeysPerBucket: 5, Replicas: replicas, Probe: probe.Settings{Duration: 400 * time.Millisecond}}
}

func TestCoreOperatorRollsOutAndBack(t *testing.T) {
	s := operator(3)
	s.Image, s.Timings, s.Probe.Operator.PlainQueue = images.StockOperator, endlessLease, true
	f := fleet.Deploy(t, s)
	f.AwaitShared(1)
	// No Lease expires here, so each step shows that its last pod has released the leader's.
	f.RollOut(f.WithImage(images.Operator))
	f.AwaitShared(3)
	f.RollOut(rig.Restarted)
	f.AwaitShared(3)
	f.Leader()
	f.RollOut(f.WithImage(images.StockOperator))
	f.AwaitShared(1)
	f.WantNoLog(journal.Ever, fleet.Error, "everyshard")
}

func TestOperatorRollsOutAndBackWithoutReleasingItsLease(t *testing.T) {
	s := operator(2)
	s.Image, s.Probe.Operator.KeepsLease = images.StockOperator, true
	f := fleet.Deploy(t, s)
	f.AwaitShared(1)
	for _, image := range []string{images.Operator, images.StockOperator} {
		f.RollOut(f.WithImage(image))
		f.AwaitShared(map[string]int{images.Operator: 2, images.StockOperator: 1}[image])
	}
}

func TestOperatorChangesItsSettings(t *testing.T) {
	s := operator(2)
	s.Image, s.Timings, s.Probe.Controllers, s.KeysPerBucket = images.RaceOperator, longLease, 2, 3
	f := fleet.Deploy(t, s)
	f.AwaitShared(2)
	f.RollOut(rig.WithVar(bucketsVar, "4"))
	f.AwaitShared(2)

	f.RollOut(rig.WithVar(controllersVar, " Controller1, "))
	f.AwaitShared(2)
	leader := f.Leader()
	for pod, work := range f.WorkByPod() {
		if pod != leader.Pod && slices.ContainsFunc(work, func(w journal.Work) bool { return w.Controller == "controller0" }) {
			t.Errorf("%s is not the leader, and runs a controller that is not named", pod)
		}
	}

	// The keys have one namespace.
	f.RollOut(withoutVar(shardByVar), rig.WithVar(controllersVar, "controller0,controller1"))
	f.AwaitShared(1)
}

func TestCoreOperatorLosesOnlyItsShareWhenTheLeaderIsKilled(t *testing.T) {
	f := fleet.Deploy(t, operator(3))
	f.AwaitShared(3)
	// This pod would take the leader's Lease as soon as it expired, and then work on every key.
	defer f.AddDeployment("stock", f.WithImage(images.StockOperator))()
	f.Process(3)

	leader, since := f.Leader(), time.Now()
	share := f.WorkByPod()[leader.Pod]
	f.Kill(f.Ordinal(leader))
	f.AwaitShared(2)
	if next := f.Leader(); next.Image != images.Operator {
		t.Errorf("the new leader has the image %s", next.Image)
	}
	for _, work := range pausedWork(f, since, rig.RenewDeadline/2) {
		if !slices.Contains(share, work) {
			t.Errorf("%s paused, and was not the leader's", work.Key)
		}
	}

	f.Kill(slices.DeleteFunc([]int{0, 1, 2}, func(ordinal int) bool { return ordinal == f.Ordinal(leader) })...)
	f.AwaitShared(1)
}

func pausedWork(f *fleet.Fleet, since time.Time, limit time.Duration) []journal.Work {
	now, reconciles := time.Now(), f.Journal.Reconciles(journal.Ever)
	return slices.DeleteFunc(f.Work(), func(work journal.Work) bool { return judge.LongestPause(reconciles, work, since, now) <= limit })
}

func TestOperatorThatIsCutOffStopsBeforeAStockPodLeads(t *testing.T) {
	f := fleet.Deploy(t, operator(2))
	f.AwaitShared(2)
	defer f.AddDeployment("stock", f.WithImage(images.StockOperator))()
	stock, leader := f.Process(2), f.Leader()
	follower := f.Process(1 - f.Ordinal(leader))
	f.Proxy.Set(proxy.BlackHole, follower.Pod)
	f.Kill(f.Ordinal(leader))
	f.Await("the stock pod to have every key", func() bool { return len(f.WorkByPod()[stock.Pod]) == len(f.Work()) })
	f.Proxy.Set(nil, follower.Pod)
	f.AwaitLogOf(fleet.Info, "stands by while the leader", f.Ordinal(follower))
	f.AwaitShared(1)
}

func TestOperatorWithNoVariableIsStock(t *testing.T) {
	t.Parallel()
	requests := func(image string) sets.Set[string] {
		s := operator(2)
		s.Image, s.Env = image, env{controllersVar: ""}
		f := fleet.Prepare(t, s).Launch()
		f.AwaitShared(1)
		f.AwaitHeartbeats(2, time.Now())
		f.WantNoLog(journal.Ever, "", "everyshard")
		if holder := *f.Lease().Spec.HolderIdentity; !regexp.MustCompile(`^[^_]+_[0-9a-f-]{36}$`).MatchString(holder) {
			t.Errorf("the holder is %q, and not a host with a UUID", holder)
		}
		return kindsOfRequest(f)
	}
	if stock, patched := requests(images.StockOperator), requests(images.Operator); !stock.Equal(patched) {
		t.Errorf("stock made the requests %q, and the patched build %q", sets.List(stock), sets.List(patched))
	}
}

// kindsOfRequest leaves out what differs between two fleets: the pod, the namespace and the query.
func kindsOfRequest(f *fleet.Fleet) sets.Set[string] {
	kinds := sets.New[string]()
	for _, r := range f.Proxy.Requests(journal.Ever, proxy.IsAny) {
		kinds.Insert(r.Method + " " + strings.NewReplacer("/"+r.Pod, "", f.Workload.Namespace, "NAMESPACE").Replace(r.URL.Path))
	}
	return kinds
}

func TestOperatorLeavesWorkWithTheLeader(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		env
		verbs, extras []string
		says          string
		// pods is how many share the keys of controller0.
		pods int
	}{
		"unknown name":     {env: env{controllersVar: "controller0,contoller1"}, says: `names \["contoller1"\], but this manager's controllers are \["controller0"\]`, pods: 1},
		"wildcard":         {env: env{controllersVar: "*"}, says: `EVERYSHARD_CONTROLLERS="\*" is not valid`, pods: 1},
		"malformed count":  {env: env{bucketsVar: "many"}, says: `EVERYSHARD_BUCKETS="many" is not valid: set it to a whole number`, pods: 1},
		"no list or watch": {verbs: []string{"get", "create", "update", "patch"}, says: "may not list or watch every Lease", pods: 1},
		"channel":          {env: env{controllersVar: "controller0,channel"}, extras: []string{"channel"}, says: `"channel" is not sharded.* is not a source.Kind`, pods: 2},
		"typed requests":   {env: env{controllersVar: "controller0,typed"}, extras: []string{"typed"}, says: `"typed" is not sharded.* not reconcile.Request`, pods: 2},
	} {
		t.Run(name, func(t *testing.T) {
			s := operator(2)
			s.Env, s.LeaseVerbs, s.Probe.Operator.Extras = test.env, test.verbs, test.extras
			f := fleet.Deploy(t, s)
			f.AwaitLogOf(fleet.Error, test.says, 0, 1)
			f.AwaitHeartbeats(3, time.Now())
			f.AwaitShared(test.pods)
			for _, extra := range test.extras {
				awaitEveryKeyOnTheLeader(f, extra)
			}
			if test.verbs != nil {
				f.AwaitLeases(1)
			}
		})
	}
}

// Such a pod could create a bucket's Lease, and would never renew it.
func TestOperatorThatMayUpdateOnlyTheLeadersLeaseIsStock(t *testing.T) {
	t.Parallel()
	s := operator(2)
	s.LeaseVerbs = []string{"get", "list", "watch", "create"}
	f := fleet.Prepare(t, s)
	rule := `[{"op":"add","path":"/rules/-","value":{"apiGroups":["coordination.k8s.io"],"resources":["leases"],"resourceNames":["probe"],"verbs":["update"]}}]`
	_, err := f.Client.RbacV1().Roles(f.Workload.Namespace).Patch(f.Context(), "leases", types.JSONPatchType, []byte(rule), metav1.PatchOptions{})
	f.Must(err)
	f.Launch().AwaitLogOf(fleet.Error, "may not update every Lease", 0, 1)
	f.AwaitShared(1)
	f.AwaitLeases(1)
}

func awaitEveryKeyOnTheLeader(f *fleet.Fleet, controller string) {
	f.Helper()
	leader := f.Leader()
	f.Await("the leader to reconcile every key of "+controller, func() bool {
		keys := sets.New[string]()
		for _, r := range f.Journal.Reconciles(journal.Ever) {
			if r.Controller == controller && r.Process != leader {
				f.Fatalf("%s is not the leader, and has reconciled %s", r.Process.Pod, r.Key)
			} else if r.Controller == controller {
				keys.Insert(r.Key)
			}
		}
		return len(keys) >= len(f.BucketOf)
	})
}

func signalAll(f *fleet.Fleet) {
	for _, p := range f.Live() {
		f.Must(p.Signal(syscall.SIGUSR1))
	}
}

func TestOperatorSharesOnceALateControllerRuns(t *testing.T) {
	s := operator(2)
	s.Env, s.Probe.Operator.Extras = env{controllersVar: "controller0,late"}, []string{"late"}
	f := fleet.Deploy(t, s)
	f.AwaitRollout()
	f.AwaitHeartbeats(3, time.Now())
	f.AwaitShared(1)
	signalAll(f)
	f.Controllers = append(f.Controllers, "late")
	f.AwaitShared(2)
}

func TestOperatorGoesBackToTheLeaderWhenAChannelTurnsUp(t *testing.T) {
	s := operator(2)
	s.Env, s.Probe.Operator.Extras = env{controllersVar: "controller0,late-channel"}, []string{"late-channel"}
	f := fleet.Deploy(t, s)
	f.AwaitShared(2)
	// Only the leader learns of the channel, and the other pod has some of its keys at that moment.
	f.Must(f.Leader().Signal(syscall.SIGUSR1))
	f.AwaitLog(journal.Ever, fleet.Error, `"late-channel" cannot be sharded`)
	f.AwaitShared(1)
	awaitEveryKeyOnTheLeader(f, "late-channel")
}

func TestOperatorStartsAnAddedCacheOnEveryPod(t *testing.T) {
	s := operator(2)
	s.Env, s.Probe.Operator.Extras = env{controllersVar: "controller0,jobs"}, []string{"own-cache"}
	f := fleet.Deploy(t, s)
	f.AwaitShared(2)
	awaitEach(f, probe.DidJob, f.MakeConfigMaps("job-", probe.JobLabel, 30))
}

// awaitEach waits for an event of each key.
func awaitEach(f *fleet.Fleet, kind journal.Kind, keys []string) {
	f.Helper()
	var missing sets.Set[string]
	if !f.Poll(time.Minute, func() bool {
		missing = sets.New(keys...)
		for _, e := range f.Journal.Events(journal.Ever, kind) {
			missing.Delete(e.Key)
		}
		return len(missing) == 0
	}) {
		f.Fatalf("no pod has reported %s for %d of %d keys, such as %s", kind, len(missing), len(keys), sets.List(missing)[0])
	}
}

func deleteAll(f *fleet.Fleet, names ...string) {
	f.Helper()
	for _, name := range names {
		f.Must(f.Client.CoreV1().ConfigMaps(f.Workload.Namespace).Delete(f.Context(), name, metav1.DeleteOptions{}))
	}
}

func TestOperatorLosesNoDeletion(t *testing.T) {
	t.Parallel()
	start := func(t *testing.T, replicas int) (*fleet.Fleet, []string) {
		s := operator(replicas)
		s.Probe.Jobs = true
		f := fleet.Deploy(t, s)
		f.AwaitShared(replicas)
		jobs := f.MakeConfigMaps("job-", probe.JobLabel, 30)
		awaitEach(f, probe.DidJob, jobs)
		return f, jobs
	}
	t.Run("while their owner is dead", func(t *testing.T) {
		f, jobs := start(t, 2)
		f.Kill(0)
		deleteAll(f, jobs...)
		awaitEach(f, probe.CleanedUp, jobs)
	})
	t.Run("before their next owners have started", func(t *testing.T) {
		f, jobs := start(t, 1)
		_, err := f.Client.CoreV1().ConfigMaps(f.Workload.Namespace).Create(f.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "cleanup-fails"}}, metav1.CreateOptions{})
		f.Must(err)
		deleteAll(f, jobs...)
		f.Scale(2)
		f.AwaitShared(2)
		f.RollOut(rig.Restarted)
		f.AwaitShared(2)
		deleteAll(f, "cleanup-fails")
		awaitEach(f, probe.CleanedUp, jobs)
	})
}

func TestOperatorDoesNoJobTwiceWhenEveryWatchIsLate(t *testing.T) {
	t.Parallel()
	s := operator(3)
	s.Image, s.Probe.Jobs = images.StockOperator, true
	f := fleet.Prepare(t, s)
	// That is later than a retry period, and than an election.
	f.Proxy.Lag(proxy.IsInformerWatch).Set(5 * time.Second)
	f.Launch().AwaitShared(1)
	f.WantEachJobDoneOnce(func() {
		// The stock leader goes on until the new pods' watches have fallen behind.
		f.RollOut(f.WithImage(images.Operator), rig.WithMinReadySeconds(3))
		f.AwaitShared(3)
		for _, replicas := range []int{2, 1} {
			f.RollOut(rig.WithReplicas(replicas))
			f.AwaitShared(replicas)
		}
	})
}

func TestOperatorDoesNoJobOfItsFirstListTwice(t *testing.T) {
	t.Parallel()
	s := operator(3)
	s.Probe.Jobs = true
	f := fleet.Prepare(t, s)
	// The first pod has every bucket before its informers have their lists.
	f.Proxy.Lag(proxy.IsInformerWatch).Set(time.Second)
	f.WantEachJobDoneOnce(func() {
		time.Sleep(3 * time.Second)
		f.Launch().AwaitShared(3)
	})
}

func TestOperatorMovesABucketWithASlowKey(t *testing.T) {
	f := fleet.Deploy(t, operator(1))
	f.AwaitShared(1)
	for _, key := range slices.Sorted(maps.Keys(f.BucketOf))[:6] {
		f.SetFault(key, probe.Slow(8*time.Second))
	}
	since := time.Now()
	f.Scale(2)
	f.AwaitShared(2)
	f.WantNoPause(since, 5*time.Second)
	for _, r := range f.Journal.Reconciles(since) {
		if r.Cancelled {
			t.Errorf("the reconcile of %s was cancelled for balance", r.Key)
		}
	}
}

func TestOperatorPutsNewEventsBeforeAGainedBacklog(t *testing.T) {
	t.Parallel()
	for _, plain := range []bool{false, true} {
		t.Run(fmt.Sprint("plain queue ", plain), func(t *testing.T) {
			const idle = 300
			s := operator(1)
			s.KeysPerBucket, s.Probe.Workers, s.Probe.Jobs, s.Probe.IdleDuration, s.Probe.Operator.PlainQueue = 1, 1, true, 20*time.Millisecond, plain
			f := fleet.Deploy(t, s)
			awaitEach(f, probe.Idled, f.MakeConfigMaps("idle-", probe.JobLabel, idle))

			since := time.Now()
			f.Update(rig.Restarted, rig.WithMinReadySeconds(3))
			f.Await("the new pod to begin on the backlog", func() bool { return len(f.Journal.Events(since, probe.Idled)) > 0 })
			awaitEach(f, probe.DidJob, f.MakeConfigMaps("job-", probe.JobLabel, 1))
			done := f.Journal.Events(since, probe.DidJob)[0].Time
			f.Await("the backlog to end", func() bool { return len(f.Journal.Events(since, probe.Idled)) >= idle })
			if after := len(f.Journal.Events(done, probe.Idled)); after < idle/2 {
				t.Errorf("the new job waited for all but %d of %d idle ones", after, idle)
			}
		})
	}
}

func TestOperatorReconcilesTheIdleKeysOfABucketThatComesBack(t *testing.T) {
	const idle = 30
	s := operator(1)
	s.Probe.Jobs = true
	f := fleet.Deploy(t, s)
	awaitEach(f, probe.Idled, f.MakeConfigMaps("idle-", probe.JobLabel, idle))
	first := f.Process(0)
	f.Scale(2)
	f.AwaitShared(2)

	// No event comes for the keys that have moved, so only a replay of the sources queues them.
	since := time.Now()
	f.Kill(slices.IndexFunc([]int{0, 1}, func(ordinal int) bool { return f.Process(ordinal) != first }))
	f.Await("the first pod to reconcile the idle keys that the second did", func() bool {
		left := sets.New[string]()
		for _, e := range f.Journal.Events(journal.Ever, probe.Idled) {
			if e.Process != first {
				left.Insert(e.Key)
			}
		}
		moved := len(left)
		for _, e := range f.Journal.Events(since, probe.Idled) {
			if e.Process == first {
				left.Delete(e.Key)
			}
		}
		return moved > 0 && len(left) == 0
	})
}

func TestOperatorExportsItsMetrics(t *testing.T) {
	s := operator(1)
	s.Metrics = true
	f := fleet.Deploy(t, s)
	f.AwaitMetric(0, "everyshard_buckets_held", 6, 6)
	f.AwaitDocumentedMetrics(0)
}

func TestOperatorInStatus(t *testing.T) {
	s := operator(2)
	s.LeaseVerbs = []string{"get", "create", "update"}
	c := deployWithConsole(t, s)
	c.AwaitLogOf(fleet.Error, `may not list or watch.*\(everyshard enable\), and restart it`, 0, 1)
	c.everyshard("enable probe").Expect(t, 0)
	c.RollOut(rig.Restarted)
	c.settle()
	c.AwaitShared(2)

	for pod, work := range c.WorkByPod() {
		var found report.Report
		c.Must(json.Unmarshal([]byte(c.everyshard("status -o json --key "+work[0].Key).Stdout), &found))
		for i, want := range []string{pod, c.Leader().Pod} {
			if r := found.Fleets[0].Reconcilers[i]; !slices.Equal(r.Key.Owners, []string{want}) {
				t.Errorf("status gives %s in %s to %q, want %s", work[0].Key, r.ShortName, r.Key.Owners, want)
			}
		}
	}
	t.Log(c.everyshard("status --key " + c.KeyIn(0)))

	c.Kill(c.Ordinal(c.Leader()))
	c.awaitProblem("holder-gone")
	c.awaitStatus("a new leader", func(f *report.Fleet) bool { return len(f.Problems) == 0 })
}
