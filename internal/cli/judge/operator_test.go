package judge

import (
	"testing"
	"time"

	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/internal/injected/claims"
)

const operatorBuckets = "lock.example.com.everyshard-namespace-0a1b2c3d"

// operator adds the Deployment ctl, which names a controller to shard.
func operator(replicas int, options ...option) step {
	return add(workload.Deployment, "ctl", replicas, append([]option{env("EVERYSHARD_CONTROLLERS", "job")}, options...)...)
}

func leader(holder string, age time.Duration) step {
	return lease("lock.example.com", claim{holder: holder, duration: time.Minute, age: age})
}

func serves(host string, age time.Duration) step {
	return slot(host, age, claims.Member{Groups: []claims.GroupID{{Family: operatorBuckets + ".", Size: 2}}})
}

func TestOperator(t *testing.T) {
	const stockB, sharingB = podB + "_0b5c1f0e", podB + "_0b5c1f0e_cohort1-0a1b2c3d"
	shared := hold(operatorBuckets, patched(podB), patched(podC))
	rollingOut := func(w *workload.Workload) { w.RollingOut = true }
	table{
		"shared": {given(operator(2), leader(sharingB, 0), shared, serves(podB, 0), serves(podC, 0), askKey), findings{
			Mode: "patched", Buckets: "held " + podB + ", held " + podC + ", held " + podB, Pods: "Running member 1, Running member 1", Progress: "settled",
		}},
		"the leader is dead": {given(operator(2), crashed(podB, 40*time.Second), leader(sharingB, 40*time.Second), hold(operatorBuckets, patched(podB).aged(time.Minute), patched(podC)), serves(podB, 40*time.Second), serves(podC, 0)), findings{
			Buckets: "unowned, held " + podC + ", unowned", Outage: "-40s 20s", Problems: texts{"holder-gone: no owner for Leases job.00-of-02, lock.example.com: …"},
		}},
		"no room for the buckets": {given(operator(1), leader(sharingB, 0), serves(podB, 0)), findings{
			Buckets: "unowned, unowned, held " + podB, Problems: texts{"lease-free: no pod holds Leases job.00-of-02, job.01-of-02…"},
		}},
		"the image is not patched": {given(operator(2), leader(stockB, 0)), findings{
			Mode: "stock", Buckets: "held " + podB, Notes: texts{stockNote},
			Problems: texts{"not-sharded: EVERYSHARD_CONTROLLERS is set, but the leader does all the work; …run a patched image (everyshard patch)"},
		}},
		"a rollout has yet to replace the leader": {given(operator(2, rollingOut), leader(stockB, 0), slot(podC, 0, claims.Member{})), findings{
			Mode: "mixed", Pods: "Running stock 0, Running standby 0", Progress: "the leader does all the work; a rollout is under way", Notes: texts{stockNote},
		}},
		"a name is unknown": {given(operator(2), leader(stockB, 0), hold(operatorBuckets, patched(podB), patched(podB)), serves(podB, 0), slot(podC, 0, claims.Member{})), findings{
			Pods: "Running member 2, Running standby 0", Problems: texts{"not-sharded: …the leader does all the work; read the log's lines…"},
		}},
		"one pod cannot share": {given(operator(2), leader(sharingB, 0), hold(operatorBuckets, patched(podB), patched(podB)), serves(podB, 0), slot(podC, 0, claims.Member{})), findings{
			Problems: texts{"not-sharded: …no share of the work goes to pod " + podC + "; …"},
		}},
		"a malformed value": {given(operator(1, env("EVERYSHARD_SHARD_BY", "name")), leader(stockB, 0)), findings{
			Problems: texts{`bad-variable: EVERYSHARD_SHARD_BY="name" is not valid: set it to namespace or key, or remove it; …`}, Notes: texts{stockNote},
		}},
		"earlier settings": {given(operator(2), leader(sharingB, 0), shared, serves(podB, 0), serves(podC, 0), hold("lock.example.com.everyshard-key-ffffffff", released.aged(day))), findings{
			Notes: texts{"no running pod holds 1 Lease, probably left from earlier settings: …(kubectl delete lease -n ci lock.example.com.everyshard-key-ffffffff.00-of-01)"},
		}},
		"no election": {given(operator(1)), findings{Error: "no Lease of namespace ci names one of the pods. Leader election may be off…"}},
	}.run(t)
}
