package judge

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/cli/clustersecret"
	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/internal/injected/argocd/fencename"
	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

const (
	task          = `the reconcile of key "ci/slow"`
	heartbeatNote = "…but it still writes its Lease, so it is taken to be working"
	byForce       = "…(kubectl delete pod/ctl-1 -n ci --force --grace-period=0)"
)

var rollingOut = edit(func(w *workload.Workload) { w.RollingOut = true })

func TestIncidentsInAnUnpatchedStatefulSet(t *testing.T) {
	fleet := func(more ...step) []step { return append(given(set(2), buckets("2")), more...) }
	notes := texts{stockNote}
	sidecarDown := editPod("ctl-1", func(pod *corev1.Pod) {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{Name: "proxy"})
	})
	gated := editPod("ctl-1", func(pod *corev1.Pod) {
		pod.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: "balancer"}}
	})
	table{
		"at rest": {fleet(), findings{Progress: "settled", Notes: notes}},
		"a lost node": {fleet(unready("ctl-1", time.Minute)), findings{
			Buckets: "home ctl-0, unowned", Pods: "Running stock, Lost stock", Outage: "-1m0s ?", Notes: notes, Problems: texts{"pod-lost: no known owner for bucket 1: …its node has stopped reporting" + byForce},
		}},
		"and its pod evicted": {fleet(unready("ctl-1", time.Hour), graceEnded("ctl-1", time.Minute)), findings{
			Outage: "-1h0m0s ?", Notes: notes, Problems: texts{"pod-lost: …not Ready, and past its deletion time" + byForce},
		}},
		"Ready, and past its deletion time": {fleet(graceEnded("ctl-1", time.Minute)), findings{Notes: notes, Problems: texts{"pod-lost: …ctl-1 is past its deletion time…"}}},
		"within its grace period":           {fleet(graceEnded("ctl-1", -time.Minute)), findings{Progress: "pod ctl-1 is Terminating", Notes: notes}},
		"a failing probe":                   {fleet(failingProbe("ctl-1", time.Minute)), findings{Pods: "Running stock, NotReady stock", Notes: notes, Problems: texts{"pod-not-ready: …"}}},
		"a sidecar's failing probe":         {fleet(unready("ctl-1", time.Minute), sidecarDown), findings{Buckets: "home ctl-0, home ctl-1", Notes: notes}},
		"a readiness gate":                  {fleet(unready("ctl-1", time.Minute), gated), findings{Buckets: "home ctl-0, home ctl-1", Notes: notes}},
		"a crash loop":                      {fleet(crashed("ctl-1", time.Minute)), findings{Outage: "-1m0s ?", Notes: notes, Problems: texts{"pod-not-running: …"}}},
		"a bad timing":                      {fleet(func(c *cluster) { c.config.Data["renewDeadline"] = "40" }), findings{Notes: notes, Problems: texts{`bad-timing: renewDeadline is "40"…`}}},
		"a rollout":                         {fleet(rollingOut), findings{Progress: "a rollout is under way", Notes: notes}},
		"a new install that is pending": {given(set(1), buckets("2"), pending("ctl-0")), findings{Problems: texts{
			"more-buckets-than-replicas: …; if the image is patched, this passes once the pods run. Otherwise run a patched image…", "pod-not-running: …",
		}}},
		"a new install, which may be patched": {given(set(1), buckets("4"), started("ctl-0", time.Minute), failingProbe("ctl-0", time.Hour)), findings{
			Pods: "NotReady starting", Problems: texts{"pod-starting: no known owner for buckets 0, 1, 2, 3: …; wait; if this lasts, read the pod's log (kubectl logs pod/ctl-0 -n ci -c controller)"},
		}},
	}.run(t)
}

func TestIncidentsInAPatchedStatefulSet(t *testing.T) {
	type ints = []int
	fleet := func(members, holders ints, change func(*ordinal.Record), more ...step) []step {
		return append(given(set(2), record("c", "", members, holders, watching, change)), more...)
	}
	both, same := ints{0, 1}, func(*ordinal.Record) {}
	failover := all(func(m *ordinal.Member) { m.Failover = true })
	heldUp := func(r *ordinal.Record) { r.Members[0].Holdups = []ordinal.Holdup{{Bucket: 1, Task: task}} }
	otherImage := editPod("ctl-1", func(pod *corev1.Pod) { pod.Spec.Containers[0].Image = "other" })
	table{
		"what each pod runs": {fleet(both, both, func(r *ordinal.Record) { r.Members[1].Release = "0.3.0" }, editPod("ctl-1", func(pod *corev1.Pod) {
			pod.Labels["controller-revision-hash"] = "ctl-7b9f"
		})), findings{Builds: "<=0.2.0 2, 7b9f 0.3.0 2", Progress: "settled"}},

		"a node is lost, and the peers have yet to notice": {fleet(both, both, same, unready("ctl-1", time.Second)), findings{Problems: texts{"pod-lost: …--failover)"}}},
		"a node is lost, and they have":                    {fleet(both, ints{0, nobody}, state(1, ordinal.Silent), unready("ctl-1", time.Hour)), findings{Problems: texts{"pod-lost: …"}}},
		"only the kubelet is lost":                         {fleet(both, both, same, unready("ctl-1", time.Hour)), findings{Pods: "Running member, Lost member", Notes: texts{heartbeatNote}}},
		"a member fails its probe":                         {fleet(both, both, same, failingProbe("ctl-1", time.Second)), findings{Notes: texts{heartbeatNote}}},
		"a borrower has crashed": {fleet(both, ints{0, 1, 1}, same, crashed("ctl-1", 20*time.Second)), findings{Problems: texts{
			"pod-not-running: no owner for bucket 1…", "holder-gone: no owner for bucket 2…at about 12:00:40 UTC. Leave the Lease as it is…",
		}}},
		"a crash under failover": {fleet(both, both, failover, crashed("ctl-1", 20*time.Second)), findings{Outage: "-20s 40s", Problems: texts{"holder-gone: no owner for bucket 1…"}}},

		"a new pod is starting": {fleet(ints{0}, ints{0, 0}, same, started("ctl-1", time.Minute)), findings{
			Mode: "patched", Buckets: "home ctl-0, loan ctl-0", Pods: "Running member, Running starting", Progress: "pod ctl-1 is starting",
		}},
		"one of another image is starting": {fleet(ints{0}, ints{0, nobody}, same, otherImage, started("ctl-1", time.Second)), findings{Mode: "patched", Problems: texts{"pod-starting: …"}}},
		"and has not joined":               {fleet(ints{0}, ints{0, nobody}, same, otherImage, started("ctl-1", time.Minute)), findings{Mode: "mixed", Notes: texts{stockNote}}},
		"a surplus pod is starting":        {fleet(ints{0}, ints{0}, same, started("ctl-1", time.Second)), findings{Pods: "Running member, Running starting"}},
		"every pod has just restarted": {fleet(both, both, same, recordWritten(5*time.Second), started("ctl-0", time.Second), started("ctl-1", time.Second)), findings{
			Mode: "patched", Pods: "Running starting, Running starting", Problems: texts{"pod-starting: no known owner for buckets 0, 1…"},
		}},
		"a young pod has fallen silent": {fleet(both, ints{0, nobody}, state(1, ordinal.Silent), started("ctl-1", 2*time.Minute)), findings{
			Problems: texts{"departed: …", "silent-member: …Only if its log has stopped, delete the pod…"},
		}},

		"a move is due": {fleet(both, ints{0, 0}, same), findings{Progress: "bucket 1 ctl-0 ctl-1"}},
		"a move is blocked": {fleet(both, ints{0, 0}, heldUp), findings{
			Progress: "bucket 1 ctl-0 ctl-1 " + task, Problems: texts{"move-blocked: bucket 1 cannot leave pod ctl-0 until " + task + " returns; …"},
		}},
		"a move is no longer due": {given(set(1), record("c", "", ints{0}, ints{0, 0}, heldUp)), findings{Progress: "settled"}},
	}.run(t)
}

func TestIncidentsInLeaseMode(t *testing.T) {
	running := func(size int) claims.Member {
		return claims.Member{Revision: "r", Release: "0.3.0", Groups: []claims.GroupID{{Family: runs + ".", Size: size}}}
	}
	// fleet has two members with a bucket each. The second was last heard that long ago.
	fleet := func(heard time.Duration, more ...step) []step {
		return append(given(deployment(2), hold(runs, patched(podB), patched(podC).aged(3*time.Minute)), slot(podB, 0, running(2)), slot(podC, heard, running(2))), more...)
	}
	unpatched := func(heard time.Duration, more ...step) []step {
		return append(given(deployment(2), hold(runs, stock(podB), stock(podC).aged(heard))), more...)
	}
	first := func(member claims.Member, more ...step) []step {
		return append(given(deployment(2), hold(runs, patched(podB), patched(podB)), slot(podB, 0, member)), more...)
	}
	with := func(change func(*claims.Member)) claims.Member {
		member := running(2)
		change(&member)
		return member
	}
	slowRetries := func(c *cluster) { buckets("2")(c); c.config.Data["retryPeriod"] = "30s" }
	clockAhead := func(c *cluster) { c.leases[1].ManagedFields = editedAgo("renewTime", 41*time.Second) }
	const leave = "…wait: another pod takes over at about 12:00:40 UTC. Leave the Leases as they are: a patched pod that sees one deleted begins its wait again"
	notes := texts{stockNote}
	table{
		"at rest":                {fleet(9 * time.Second), findings{Builds: "5d8f 0.3.0 2, 5d8f 0.3.0 2", Progress: "settled"}},
		"a member has crashed":   {fleet(20*time.Second, crashed(podC, 15*time.Second)), findings{Outage: "-20s 40s", Problems: texts{"holder-gone: " + leave}}},
		"a member's pod is gone": {fleet(20*time.Second, deleted(podC)), findings{Progress: "it has 1 pod for 2 replicas", Problems: texts{"holder-gone: " + leave}}},
		"its peer is new":        {fleet(20*time.Second, deleted(podC), started(podB, 5*time.Second)), findings{Outage: "-20s 55s", Problems: texts{"holder-gone: …"}}},
		"its peer is late":       {fleet(150*time.Second, deleted(podC)), findings{Problems: texts{"holder-gone: …another pod should have taken over by now…"}}},
		"its peer is unpatched": {given(deployment(2), hold(runs, stock(podB), patched(podC)), slot(podC, 0, running(2)), deleted(podC)), findings{
			Outage: "0s 5m0s", Notes: notes, Problems: texts{"holder-gone: …you can delete the Leases instead…"},
		}},
		"an unpatched pod has crashed beside a member": {given(deployment(2), hold(runs, patched(podB), stock(podC).aged(20*time.Second)), slot(podB, 0, running(2)), deleted(podC)), findings{
			Problems: texts{"holder-gone: " + leave},
		}},
		"a member has missed its heartbeats": {fleet(35 * time.Second), findings{
			Pods: "Running member 1, Running silent 0", Outage: "-35s 25s", Problems: texts{"lease-expired: …wait: another pod takes over at about 12:00:25 UTC…"},
		}},
		"an unpatched pod has missed its renewals": {unpatched(35 * time.Second), findings{Outage: "-35s 25s", Notes: notes, Problems: texts{"lease-expired: …"}}},
		"unless it renews that rarely":             {unpatched(35*time.Second, slowRetries), findings{Notes: notes}},
		"its clock was ahead":                      {unpatched(-10*time.Minute, clockAhead), findings{Outage: "-40s 20s", Notes: notes, Problems: texts{"lease-expired: …"}}},
		"a node is lost": {unpatched(20*time.Second, unready(podC, time.Second)), findings{Notes: notes, Problems: texts{
			"holder-gone: …the holder's pod is not Ready, and its node has stopped reporting…Leave the Leases as they are…",
		}}},
		"the only node is lost":            {given(deployment(1), hold(runs, stock(podB).aged(time.Hour)), unready(podB, time.Minute)), findings{Outage: "-1h0m0s ?", Problems: texts{"pod-lost: …describe pod/" + podB + " -n ci)"}}},
		"a pod outlives its deletion time": {fleet(20*time.Second, graceEnded(podC, 15*time.Second)), findings{Problems: texts{"holder-gone: …past its deletion time" + leave}}},
		"only the kubelet is lost":         {fleet(time.Second, unready(podC, time.Hour)), findings{Pods: "Running member 1, Lost member 1", Notes: texts{heartbeatNote}}},
		"a frozen pod's Leases were taken": {first(running(2), slot(podC, time.Minute, with(func(m *claims.Member) { m.State = claims.Gone }))), findings{
			Mode: "patched", Pods: "Running member 2, Running silent 0", Notes: texts{silentNote},
		}},

		"a pod is starting":           {first(running(2), started(podC, time.Minute)), findings{Mode: "patched", Pods: "Running member 2, Running starting 0", Progress: "pod " + podC + " is starting"}},
		"it is not Ready after hours": {first(running(2), started(podC, time.Hour), failingProbe(podC, day)), findings{Mode: "patched", Pods: "Running member 2, NotReady starting 0"}},
		"it has joined":               {first(running(2), slot(podC, 0, running(2))), findings{Progress: "the pods have yet to balance reconciler " + runs}},
		"it is of another revision":   {first(running(2), slot(podC, 0, with(func(m *claims.Member) { m.Revision = "s" }))), findings{Progress: "settled"}},
		"it has restarted":            {first(running(2), slot(podC, 0, with(func(m *claims.Member) { m.State = claims.Restarted }))), findings{Progress: "settled"}},
		"a move is blocked": {first(with(func(m *claims.Member) { m.Holdups = []claims.Holdup{{Lease: runs + ".01-of-02", Task: task}} }), slot(podC, 0, running(2))), findings{
			Problems: texts{"move-blocked: checksum.runs.01-of-02 cannot leave pod " + podB + " until " + task + " returns; …"},
		}},

		"the count was raised without a restart": {first(running(2), slot(podC, 0, running(4)), buckets("4")), findings{Builds: "5d8f 0.3.0 2, 5d8f 0.3.0 4", Problems: texts{
			"old-bucket-count: pod " + podB + " still runs 2 buckets, where a new pod runs 4…(kubectl rollout restart deployment/ctl -n ci)",
		}}},
		"and the ConfigMap cannot be read": {first(running(2), slot(podC, 0, running(4)), started(podC, time.Hour)), findings{Problems: texts{"old-bucket-count: pod " + podB + " still runs 2…"}}},
		"in a rollout":                     {first(running(2), slot(podC, 0, running(4)), buckets("4"), rollingOut), findings{Problems: texts{"old-bucket-count: …so let the rollout finish (kubectl rollout status deployment/ctl -n ci), and then look again"}}},
		"no pod has the new count":         {fleet(0, buckets("4")), findings{Notes: texts{"ConfigMap config-leader-election asks for 4 buckets, and pod " + podB + " still runs 2…rollout restart…"}}},
		"a bad count":                      {fleet(0, buckets("4 ")), findings{Notes: texts{`buckets is "4 "…`}}},
		"a bad timing":                     {fleet(0, buckets("2"), func(c *cluster) { c.config.Data["lease-duration"] = "60" }), findings{Notes: texts{`lease-duration is "60"…`}}},

		"a Lease was just released": {given(deployment(1), hold(runs, stock(podB), released.aged(time.Second))), findings{
			Outage: "-1s ?", Notes: notes, Problems: texts{"lease-free: …; wait: a pod that runs that reconciler takes a free Lease within seconds"},
		}},
		"the pods are refused their Leases": {given(deployment(1), hold(runs, stock(podB).aged(time.Hour)), reviews(snapshot.Denied)), findings{
			Notes: notes, Problems: texts{"leases-forbidden: …(everyshard enable deployment/ctl -n ci)"},
		}},
	}.run(t)
}

func TestLongNamesOfReconcilersAreShortened(t *testing.T) {
	const stem = "tekton-pipelines-controller.github.com.tektoncd.pipeline.pkg."
	free := func(name string) step { return hold(stem+name, stock(podB), released) }
	expect(t, given(deployment(1), free("reconciler.taskrun.reconciler"), free("v1.run.reconciler"), free("v2.run.reconciler")), findings{
		Notes: texts{stockNote}, Problems: texts{"lease-free: no pod holds Leases taskrun.01-of-02, v1.run.01-of-02, v2.run.01-of-02, so…"},
	})
	// Of Tekton's resolvers, only some have a name that is too long.
	const resolver = "controller.tektonresolverframework."
	expect(t, given(deployment(1), hold(resolver+"cluster", stock(podB), released), hold(resolver+"git", stock(podB), released)), findings{
		Notes: texts{stockNote}, Problems: texts{"lease-free: no pod holds Leases cluster.01-of-02, git.01-of-02, so…"},
	})
}

func TestIncidentsInArgoCD(t *testing.T) {
	const own, sync = clustersecret.InClusterServer, `the reconcile of app "ci/web"`
	first := member("ctl-0", 0, 2, own)
	heard := func(ago time.Duration, more ...step) []step {
		return append(twoShards(first, holding("ctl-1", east), slot("ctl-1", ago, wanting(1, 2, east))), more...)
	}
	failover := podEnv("ctl-0", compat.EnvFailover, "true")
	moving := func(holdups ...claims.Holdup) []step {
		holder := wanting(0, 2, own)
		holder.Holdups = holdups
		return twoShards(holding("ctl-0", own, east), slot("ctl-0", 0, holder), slot("ctl-1", 0, wanting(1, 2, east)), func(c *cluster) { c.query.ArgoCDCluster = east })
	}
	staleEntry := func(c *cluster) {
		c.argo.Taken = []snapshot.TakenShard{{ControllerName: podB}, {ShardNumber: 1, ControllerName: "gone", HeartbeatTime: metav1.NewTime(now.Add(-20 * time.Second))}}
	}
	table{
		"an unpatched pod's node is lost": {twoShards(unready("ctl-1", time.Hour), graceEnded("ctl-1", time.Minute)), findings{
			Notes: texts{computedNote}, Problems: texts{"pod-lost: no known owner for shard 1" + byForce},
		}},
		"a member's node is lost":  {heard(20*time.Second, unready("ctl-1", time.Second)), findings{Outage: "-20s ?", Problems: texts{"pod-lost: " + byForce}}},
		"only its kubelet is lost": {heard(time.Second, unready("ctl-1", time.Hour)), findings{Notes: texts{heartbeatNote}}},
		"a member is frozen":       {heard(time.Hour), findings{Pods: "Running member 1, Running silent", Problems: texts{"silent-member: no known owner for shard 1…its heartbeat has stopped…"}}},
		"under failover": {heard(35*time.Second, failover), findings{Outage: "-35s 25s", Problems: texts{
			"silent-member: …wait: another pod takes over at about 12:00:25 UTC. Meanwhile, read its log…",
		}}},
		"a dead pod's cluster stays on the shard that it said": {given(argoSet(2, shards("2")), secret("east", east, "0"), first, holding("ctl-1", east), slot("ctl-1", 0, wanting(1, 2, east)), crashed("ctl-1", 0)), findings{
			Buckets: "home ctl-0 1 0, unowned 1 0", Problems: texts{"pod-not-running: …"},
		}},
		"a free Lease is put down to the shard that has no pod": {given(argoSet(2, shards("3")), secret("east", east, "1"), member("ctl-0", 0, 3, own), member("ctl-1", 1, 3)), findings{
			Notes: texts{idleNote}, Problems: texts{"stale-count: …"},
		}},
		"after a failover": {twoShards(holding("ctl-0", east), first, crashed("ctl-1", time.Hour)), findings{
			Buckets: "home ctl-0 1 0, loan ctl-0 1 0", Progress: "pod ctl-1 is CrashLoopBackOff", Notes: texts{"ctl-1 is CrashLoopBackOff. The Leases show one owner…"},
		}},
		"a move is blocked": {moving(claims.Holdup{Lease: fencename.Of(east), Task: sync}), findings{
			Buckets: "home ctl-0 2 0, home ctl-1 0 0", Lookup: east + " 0 [ctl-0] leases", Progress: east + " ctl-0 ctl-1 " + sync,
			Problems: texts{"move-blocked: " + east + " cannot leave pod ctl-0 until " + sync + " returns…"},
		}},
		"its holder does not say why": {moving(), findings{Progress: east + " ctl-0 ctl-1", Problems: texts{"draining: …" + east + "…"}}},
		"two Secrets for one server": {heard(0, secret("twin", "https://EAST.example.com:443", "1")), findings{
			Buckets: "home ctl-0 1 0, home ctl-1 1 0", Pods: "Running member 1, Running member 1", Notes: texts{"…duplicates…"},
		}},
		"members have yet to follow a scale-down": {given(argoSet(2, shards("1")), secret("east", east, "1"), first, member("ctl-1", 1, 2), scaled(1)), findings{Problems: texts{
			"stale-count: the pods have yet to follow the StatefulSet from 2 shards to 1; wait…", "unclaimed: …",
		}}},
		"a dynamic shard's pod has gone": {given(argoDeployment(2, dynamic, env("ARGOCD_CONTROLLER_HEARTBEAT_TIME", "20")), staleEntry), findings{
			Outage: "-20s 40s", Notes: texts{computedNote, idleNote}, Problems: texts{"unclaimed: no owner for shard 1…"},
		}},
	}.run(t)
}
