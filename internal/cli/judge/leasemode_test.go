package judge

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/internal/injected/claims"
)

const (
	runs, tasks = "checksum.runs", "checksum.tasks"
	silentNote  = "…its heartbeat has stopped…"
)

var (
	knative = env(workload.SystemNamespace, namespace)
	// released is how an unpatched pod leaves a Lease.
	released = claim{duration: time.Second}
)

// deployment adds the Deployment ctl, in Lease mode.
func deployment(replicas int, options ...option) step {
	return add(workload.Deployment, "ctl", replicas, append(options, knative)...)
}

func stock(host string) claim { return claim{holder: host + "_0b5c1f0e", duration: time.Minute} }

func patched(host string) claim {
	return claim{holder: patchedIdentity(host), duration: 5 * time.Minute}
}

// hold adds all of a reconciler's Leases, one for each claim.
func hold(reconciler string, held ...claim) step {
	return func(c *cluster) {
		for i, l := range held {
			c.addLease(fmt.Sprintf("%s.%02d-of-%02d", reconciler, i, len(held)), l)
		}
	}
}

// heartbeat adds the slot of a patched pod that runs one reconciler.
func heartbeat(host, reconciler string, age time.Duration) step {
	return slot(host, age, claims.Member{Groups: []claims.GroupID{{Family: reconciler + ".", Size: 1}}})
}

func TestLeaseMode(t *testing.T) {
	notes := texts{stockNote}
	onHost := func(w *workload.Workload) {
		w.Template.Spec.HostNetwork, w.Template.Spec.NodeName = true, "node-1.example.com"
	}
	autoscaler := func(index string) step {
		return lease("autoscaler-bucket-"+index+"-of-02", claim{holder: podB + "_10.1.2.3", duration: time.Minute})
	}
	table{
		"unpatched": {given(deployment(2), hold(runs, stock(podB), stock(podC))), findings{
			Mode: "stock", Buckets: "held " + podB + ", held " + podC, Pods: "Running stock 1, Running stock 1", Notes: notes,
		}},
		"uneven": {given(deployment(2), hold(runs, stock(podB), stock(podB))), findings{Notes: texts{stockNote, "the load is uneven: pod " + podB + " holds 2 Leases…everyshard patch…"}}},
		"Serving's autoscaler": {given(deployment(2), autoscaler("00"), autoscaler("01")), findings{
			Pods: "Running stock 2, Running stock 0", Notes: texts{stockNote, "…autoscaler elects in this way even when it is patched"},
		}},
		"mixed":                             {given(deployment(2), hold(runs, stock(podB)), heartbeat(podC, runs, 0)), findings{Mode: "mixed", Pods: "Running stock 1, Running member 0", Notes: notes}},
		"patched":                           {given(deployment(1), hold(runs, patched(podB).aged(4*time.Minute)), heartbeat(podB, runs, 0), askKey), findings{Mode: "patched", Lookup: "ci/run 0 [" + podB + "]"}},
		"leaving":                           {given(deployment(1), hold(runs, patched(podB)), slot(podB, 0, claims.Member{State: claims.Leaving})), findings{Pods: "Running leaving 1"}},
		"a claim lapses with its heartbeat": {given(deployment(1), hold(runs, patched(podB).aged(4*time.Minute)), heartbeat(podB, runs, 2*time.Minute)), findings{Problems: texts{"lease-expired: …"}}},
		"expired":                           {given(deployment(1), hold(runs, stock(podB).aged(time.Hour))), findings{Notes: notes, Problems: texts{"lease-expired: …(kubectl delete pod " + podB + " -n ci)"}}},
		"free":                              {given(deployment(1), hold(runs, stock(podB), released.aged(time.Hour))), findings{Notes: notes, Problems: texts{"lease-free: no pod holds Lease checksum.runs.01-of-02…rollout restart deployment/ctl…"}}},
		"many are missing":                  {given(deployment(1), lease(runs+".00-of-08", stock(podB))), findings{Notes: notes, Problems: texts{"lease-free: …checksum.runs.05-of-08 and 2 more…"}}},
		"the holder has gone": {given(deployment(2), hold(runs, stock(podB), stock(podC)), deleted(podC)), findings{Notes: notes, Problems: texts{
			`holder-gone: …(host "` + podC + `")…at about 12:01:00 UTC…(kubectl delete lease -n ci checksum.runs.01-of-02)`,
		}}},
		"the holder has restarted":       {given(deployment(1), hold(runs, stock(podB).aged(time.Second)), started(podB, 0)), findings{Notes: notes, Problems: texts{"holder-gone: …"}}},
		"no replicas":                    {given(deployment(0), hold("ctl.runs", released)), findings{Problems: texts{"no-replicas: …(kubectl scale deployment/ctl -n ci --replicas=1)"}}},
		"no replicas, under an operator": {given(deployment(0, ownedBy("Ctl")), hold("ctl.runs", released)), findings{Problems: texts{"no-replicas: …to 1 in Ctl/main…"}}},
		"no pod runs":                    {given(deployment(1), pending(podB), hold("ctl.runs", released)), findings{Problems: texts{"pod-not-running: …describe deployment/ctl…"}}},
		"two bucket counts": {given(deployment(2), hold(runs, stock(podB)), hold(runs, stock(podC), stock(podC))), findings{Notes: notes, Problems: texts{
			`two-bucket-counts: …1 bucket on host "` + podB + `"; 2 buckets on host "` + podC + `"…`,
		}}},
		"election disabled":            {given(deployment(2, args("--disable-ha")), hold("ctl.runs", released)), findings{Problems: texts{"ha-disabled: …"}, Notes: texts{"…ctl.runs.*-of-01…"}}},
		"election disabled in one pod": {given(deployment(1, args("--disable-ha")), hold("ctl.runs", released)), findings{Notes: texts{"…ctl.runs.*-of-01…"}}},
		"on the host's network":        {given(deployment(1, onHost), hold(runs, stock("node-1"))), findings{Buckets: "held " + podB, Notes: notes}},
		"two pods on one host": {given(deployment(2, onHost), hold(runs, stock("node-1"), stock("node-1"))), findings{
			Buckets: "held, held", Pods: "Running, Running", Notes: texts{`several pods share host name "node-1"…`},
		}},
		"a stranger, which may be the pod": {given(deployment(1), hold("ctl.runs", stock("elsewhere"))), findings{Pods: "Running 0", Error: `no pod in namespace ci is known by …(host "elsewhere")…`}},
	}.run(t)
}

func TestLeasesThatAreLeftOver(t *testing.T) {
	const leftOver = "no running pod holds 1 Lease, probably left from an earlier bucket count, or from a reconciler…(kubectl delete lease -n ci checksum.tasks.00-of-01)"
	working := func(more ...step) []step { return append(given(deployment(1), hold(runs, stock(podB))), more...) }
	saying := func(reconciler string, l claim) []step {
		return given(deployment(1), hold(runs, patched(podB)), heartbeat(podB, reconciler, 0), hold(tasks, l))
	}
	rivalled := func(l claim) []step {
		member := claims.Member{Groups: []claims.GroupID{{Family: runs + ".", Size: 2}}}
		return given(deployment(1), hold(runs, patched(podB), patched(podB)), slot(podB, 0, member), hold(runs, l))
	}
	notes, unreleased := texts{stockNote}, stock("ctl-5d8f-x2k9p").aged(time.Hour)
	table{
		"an earlier count":                   {working(hold(runs, released.aged(time.Second), released)), findings{Notes: texts{stockNote, "no running pod holds 2 Leases…checksum.runs.*-of-02…"}}},
		"just released":                      {working(hold(tasks, released)), findings{Problems: texts{"lease-free: …"}, Notes: notes}},
		"released long ago":                  {working(hold(tasks, released.aged(time.Hour)), started(podB, time.Second)), findings{Notes: texts{stockNote, leftOver}}},
		"never released, and a new pod":      {working(hold(tasks, unreleased), started(podB, time.Second)), findings{Problems: texts{"holder-gone: …"}, Notes: notes}},
		"never released":                     {working(hold(tasks, unreleased)), findings{Notes: texts{stockNote, leftOver}}},
		"expired in a running pod":           {working(hold(tasks, stock(podB).aged(time.Hour))), findings{Problems: texts{"lease-expired: …"}, Notes: notes}},
		"a patched pod runs it":              {saying(tasks, released.aged(time.Hour)), findings{Problems: texts{"lease-free: …"}}},
		"no patched pod runs it":             {saying(runs, released), findings{Notes: texts{leftOver}}},
		"patched pods wait for it to expire": {rivalled(stock("ctl-5d8f-x2k9p")), findings{}},
		"they have no more to wait for":      {rivalled(unreleased), findings{Notes: texts{"no running pod holds 1 Lease…checksum.runs.*-of-01…"}}},
		"of no workload":                     {working(hold("other.runs", released)), findings{Notes: texts{stockNote, "…left by a Deployment that was removed…other.runs.*-of-01…"}}},
	}.run(t)
}

func TestDeploymentsAreKeptApart(t *testing.T) {
	expect(t, given(
		deployment(1), add(workload.Deployment, "ctl-webhook", 1), add(workload.Deployment, "canary", 1),
		hold(runs, stock(podB), stock("canary-5d8f-bbbbb")), hold("webhook.certificates", stock("ctl-webhook-5d8f-x2k9p")), hold("other.runs", released),
	),
		findings{Notes: texts{"some buckets are held outside this Deployment, by pod canary-5d8f-bbbbb", stockNote, "…other.runs.*-of-01…"}},
		findings{Problems: texts{"holder-gone: …"}, Notes: texts{stockNote}},
		findings{Notes: texts{"…by pod " + podB, stockNote}},
	)
}

func TestTwoModes(t *testing.T) {
	both := func(more ...step) []step {
		return append(given(set(1), buckets("1"), deployment(1), hold(runs, stock(podB))), more...)
	}
	orphan := func(c *cluster) { c.workloads = c.workloads[:1] }
	renamed := func(name string) []step {
		return given(set(1, image("registry:5000/ctl:v2")), record("checksum", "", []int{0}, []int{0}),
			add(workload.Deployment, "old", 1, image(name)), hold(runs, stock("old-5d8f-bbbbb")))
	}
	notes := texts{stockNote}
	twice := func(fix string) texts {
		return texts{"two-modes: keys are reconciled twice: …to keep the StatefulSet, " + fix}
	}
	scaleDown, namesake := findings{Problems: twice("scale Deployment ctl to 0…"), Notes: notes}, "…runs in Lease mode from another image…"
	for name, tt := range map[string]struct {
		given []step
		want  []findings
	}{
		"the Deployment is left": {both(), []findings{scaleDown, scaleDown}},
		"the StatefulSet's pod is not Ready": {both(failingProbe("ctl-0", time.Minute)), []findings{
			{Problems: append(texts{"pod-not-ready: …"}, twice("wait until all its pods are Ready, and then scale Deployment ctl to 0…")...), Notes: notes},
			{Problems: twice("wait until all its pods are Ready, and then scale Deployment ctl to 0…"), Notes: notes},
		}},
		"its ReplicaSet is left": {both(orphan), []findings{{Problems: twice("delete ReplicaSet ctl-5d8f…"), Notes: notes}}},
		"only a pod is left":     {both(orphan, editPod(podB, func(pod *corev1.Pod) { pod.OwnerReferences = nil })), []findings{{Problems: twice("delete pod " + podB + "…"), Notes: notes}}},
		"the pod is stopping": {both(orphan, editPod(podB, func(pod *corev1.Pod) { pod.DeletionTimestamp = &metav1.Time{Time: now} })), []findings{
			{Problems: twice("wait for pod " + podB + " to stop…"), Notes: notes},
		}},
		"the Deployment is replaced":  {both(scaled(0), deleted(podB)), []findings{{Notes: texts{stockNote, "…left from when this controller ran in Lease mode…"}}}},
		"its pod may yet run":         {both(pending(podB)), []findings{{Notes: notes}, {Problems: texts{"two-modes: …as soon as a pod of the Deployment runs…--replicas=0)"}}}},
		"the StatefulSet is replaced": {given(set(0), buckets("1"), deployment(1), hold(runs, stock(podB))), []findings{{Buckets: "held " + podB, Notes: notes}}},
		"the StatefulSet's own pod":   {given(set(2), buckets("1"), hold("ctl.runs", stock("ctl-1"))), []findings{{Problems: texts{"surplus-pods: …"}, Notes: notes}}},
		"a stranger":                  {given(set(1), buckets("1"), hold("ctl.runs", stock("elsewhere"))), []findings{{Notes: texts{stockNote, "…still name a holder that is no pod here…"}}}},
		"another name": {renamed("registry:5000/ctl@sha256:0a1b"), []findings{
			{Problems: twice("scale Deployment old to 0…")}, {Problems: twice("scale Deployment old to 0…"), Notes: notes},
		}},
		"another program": {renamed("registry:5000/another:v2"), []findings{{Notes: texts{namesake}}, {Notes: texts{namesake, stockNote}}}},
	} {
		t.Run(name, func(t *testing.T) { expect(t, tt.given, tt.want...) })
	}
}
