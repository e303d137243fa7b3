package judge

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

const (
	nobody        = ordinal.Nobody
	stockNote     = `"stock" means unpatched…`
	scaleDownNote = "…after a scale-down…"
)

var ownName = envEntry(corev1.EnvVar{Name: compat.EnvControllerOrdinal, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"}}})

// set adds the StatefulSet ctl, in StatefulSet mode.
func set(replicas int, options ...option) step {
	return add(workload.StatefulSet, "ctl", replicas, append([]option{ownName, env(compat.EnvServiceName, "ctl")}, options...)...)
}

func buckets(count string) step {
	return func(c *cluster) { c.config = &corev1.ConfigMap{Data: map[string]string{"buckets": count}} }
}

func reviews(answer snapshot.Answer) step { return func(c *cluster) { c.access = answer } }

// record adds a record of ctl whose members infer their count, and sets the ConfigMap to its buckets.
func record(component, group string, members, holders []int, edits ...func(*ordinal.Record)) step {
	return func(c *cluster) {
		names := ordinal.Names{Prefix: "http://ctl-", Suffix: ".ctl.ci.svc.corp.example:80", Buckets: len(holders)}
		r := &ordinal.Record{Names: names, Holders: holders}
		for _, n := range members {
			r.Members = append(r.Members, ordinal.Member{
				Pod: fmt.Sprint("ctl-", n), Ordinal: n, State: ordinal.Running, Wants: names,
				Count: ordinal.Count{Source: ordinal.Inferred}, Timings: ordinal.Timings{LeaseDuration: ordinal.Duration(time.Minute), AbsenceGrace: ordinal.Duration(time.Hour)},
			})
		}
		for _, edit := range edits {
			edit(r)
		}
		id := ordinal.FleetID{StatefulSet: "ctl", Component: component, Group: group}
		lease := c.addLease(id.LeaseName(), claim{})
		lease.Annotations = map[string]string{ordinal.StatefulSetAnnotation: "ctl", ordinal.ComponentAnnotation: component}
		c.records = append(c.records, &snapshot.Record{Record: r, ID: id, Lease: lease})
		buckets(strconv.Itoa(len(holders)))(c)
	}
}

// recordWritten dates the last record.
func recordWritten(age time.Duration) step {
	return func(c *cluster) { c.records[len(c.records)-1].Lease.Spec.RenewTime.Time = now.Add(-age) }
}

// stalled says that no pod writes the last record.
func stalled(c *cluster) { c.stalled = append(c.stalled, c.records[len(c.records)-1]) }

func TestUnpatchedStatefulSet(t *testing.T) {
	notes := texts{stockNote}
	operated := func(c *cluster) { c.config.OwnerReferences = owner("TektonInstallerSet") }
	table{
		"a bucket each": {given(set(2), buckets("2")), findings{Mode: "stock", Buckets: "home ctl-0, home ctl-1", Pods: "Running stock, Running stock", Notes: notes}},
		"more buckets": {given(set(2), buckets("4")), findings{Buckets: "home ctl-0, home ctl-1, unowned, unowned", Notes: notes, Problems: texts{
			`more-buckets-than-replicas: no owner for buckets 2, 3: …50% of keys…everyshard patch…{"buckets":"2"}}' && kubectl rollout restart statefulset/ctl -n ci). The exception is a patched program…loses no key`,
		}}},
		"more buckets, and no Leases": {given(set(1), buckets("2"), reviews(snapshot.Denied)), findings{Notes: notes, Problems: texts{
			"more-buckets-than-replicas: …Patched pods need RBAC permission for Leases (everyshard enable ctl -n ci)…needs to read its StatefulSet (everyshard enable ctl -n ci)",
		}}},
		"more buckets, under an operator": {given(set(1), buckets("2"), operated), findings{Notes: notes, Problems: texts{
			"more-buckets-than-replicas: …set buckets to 1 in the Tekton operator's TektonConfig, which would undo…",
		}}},
		"perhaps a direct caller": {given(set(1, env(compat.EnvReplicaCount, "1")), buckets("2")), findings{Notes: notes, Error: "if the image is patched and …Otherwise …50% of keys…"}},
		"ordinals from 1": {given(set(2, startAt(1)), buckets("3")), findings{Buckets: "unowned, home ctl-1, home ctl-2", Notes: notes, Problems: texts{
			"more-buckets-than-replicas: …ordinals run from 1 to 2…; run a patched image (everyshard patch)",
		}}},
		"more replicas": {given(set(3), buckets("1")), findings{Pods: "Running stock, Running lease-mode, Running lease-mode", Notes: notes, Problems: texts{
			"surplus-pods: pods ctl-1, ctl-2: …Lease mode…set buckets to 3 …",
		}}},
		"more replicas than buckets can be": {given(set(12), buckets("10")), findings{Notes: notes, Problems: texts{"surplus-pods: …--replicas=10). Knative allows no more than 10…"}}},
		"the same, under an operator":       {given(set(12, ownedBy("Ctl")), buckets("10")), findings{Notes: notes, Problems: texts{"surplus-pods: …set replicas to 10 in Ctl/main…"}}},
		"no ConfigMap": {given(set(2)), findings{
			Problems: texts{"surplus-pods: …kubectl create configmap config-leader-election -n ci --from-literal=buckets=2…"},
			Notes:    texts{stockNote, "there is no ConfigMap ci/config-leader-election…"},
		}},
		"bad buckets":             {given(set(1), buckets("0")), findings{Problems: texts{`bad-buckets: buckets is "0"…from 1 to 10…`}}},
		"eleven buckets":          {given(set(11), buckets("11")), findings{Notes: texts{stockNote, "with more than 10 buckets a pod does not start…"}}},
		"edited ConfigMap":        {given(set(1), buckets("1"), func(c *cluster) { c.config.ManagedFields = editedAgo("buckets", time.Hour) }), findings{Notes: texts{stockNote, "…was edited after a pod started…"}}},
		"no replicas":             {given(set(0), buckets("2")), findings{Problems: texts{"no-replicas: …(kubectl scale statefulset/ctl -n ci --replicas=2)"}}},
		"pending pod":             {given(set(2), buckets("2"), pending("ctl-1")), findings{Notes: notes, Problems: texts{"pod-not-running: no owner for bucket 1: ctl-1 is Pending…describe pod/ctl-1 -n ci)"}}},
		"missing pod":             {given(set(2), buckets("2"), deleted("ctl-1")), findings{Notes: notes, Problems: texts{"pod-not-running: …ctl-1 is Missing…describe statefulset/ctl -n ci)"}}},
		"stale count":             {given(set(1, env(compat.EnvReplicaCount, "2")), buckets("1")), findings{Notes: notes, Problems: texts{"stale-count: STATEFUL_REPLICA_COUNT=2 is stale…--declare-count)"}}},
		"malformed count":         {given(set(1, env(compat.EnvReplicaCount, "\x1b[2J")), buckets("1")), findings{Notes: notes, Problems: texts{`bad-variable: STATEFUL_REPLICA_COUNT="\x1b[2J" is not valid…`}}},
		"no service name":         {given(add(workload.StatefulSet, "ctl", 1, ownName)), findings{Mode: "lease", Pods: "Running lease-mode", Problems: texts{"lease-mode: …STATEFUL_SERVICE_NAME is not set…"}}},
		"no variable has a value": {given(add(workload.StatefulSet, "ctl", 1, envFromSource(compat.EnvServiceName, "absent"))), findings{Mode: "lease", Error: "the pods run in Lease mode: …"}},
		"one ordinal for all": {given(set(2, env(compat.EnvControllerOrdinal, "ctl-0")), buckets("2")), findings{Buckets: "contested ctl-0 ctl-1, unowned", Notes: notes, Problems: texts{
			"unclaimed: no owner for bucket 1…", "contested: bucket 0 …with a fieldRef to metadata.name",
		}}},
		"election disabled": {given(set(2, args("-disable-ha=true")), buckets("2")), findings{Notes: notes, Problems: texts{"ha-disabled: …"}}},
		"failover":          {given(set(1, env(compat.EnvFailover, "true")), buckets("1")), findings{Notes: notes, Problems: texts{"failover-without-member: pod ctl-0: …"}}},
		"a key":             {given(set(1), buckets("1"), askKey), findings{Lookup: "ci/run 0 [ctl-0]", Notes: texts{stockNote, "…taken to be cluster.local…"}}},
	}.run(t)
}

func TestWhoIsWarnedOfTheWaitAfterAScaleDown(t *testing.T) {
	denied := func(replicas int, options ...option) []step {
		return given(set(replicas, options...), buckets(strconv.Itoa(replicas)), reviews(snapshot.Denied))
	}
	warned := func(note ...string) findings { return findings{Notes: append(texts{stockNote}, note...)} }
	table{
		"may not watch":       {denied(2), warned("the pods lack RBAC permission …keys for 5m0s. Let the pods watch it (everyshard enable ctl -n ci)")},
		"another grace":       {denied(2, env(compat.EnvAbsenceGrace, "90s")), warned("…keys for 1m30s.…")},
		"declared count":      {denied(2, env(compat.EnvReplicaCount, "2")), warned("…or until the declared replica count is lowered…")},
		"not known":           {append(denied(2), reviews(snapshot.Unanswered)), warned("this account may not check…")},
		"may watch":           {append(denied(2), reviews(snapshot.Granted)), warned()},
		"one replica":         {denied(1), warned()},
		"everyshard disabled": {denied(2, env(compat.EnvDisable, "true")), warned()},
	}.run(t)
}

func all(change func(*ordinal.Member)) func(*ordinal.Record) {
	return func(r *ordinal.Record) {
		for i := range r.Members {
			change(&r.Members[i])
		}
	}
}

func state(member int, presence ordinal.Presence) func(*ordinal.Record) {
	return func(r *ordinal.Record) { r.Members[member].State = presence }
}

// watching has the members read a StatefulSet of two replicas.
var watching = all(func(m *ordinal.Member) {
	m.Count = ordinal.Count{Source: ordinal.StatefulSet, Range: ordinal.Range{End: 2}}
})

func TestPatchedStatefulSet(t *testing.T) {
	type ints = []int
	fleet := func(replicas int, members, holders ints, edits ...func(*ordinal.Record)) []step {
		return given(set(replicas), record("c", "", members, holders, edits...))
	}
	both, mixedNotes := ints{0, 1}, texts{stockNote}
	table{
		"an extra bucket": {fleet(2, both, ints{0, 1, 0}, watching), findings{Mode: "patched", Count: "2 statefulset", Buckets: "home ctl-0, home ctl-1, loan ctl-0"}},
		"surplus members stand by": {fleet(3, ints{0, 1, 2}, both), findings{
			Count: "3 inferred", Pods: "Running member, Running member, Running member", Notes: texts{"the pods do not watch their StatefulSet…"},
		}},
		"surplus unpatched pod": {fleet(3, both, both, watching), findings{Mode: "mixed", Problems: texts{"surplus-pods: pod ctl-2: …"}, Notes: mixedNotes}},
		"draining": {fleet(2, both, ints{0, 0, 1}, watching, func(r *ordinal.Record) { r.Members[0].Draining = ints{1} }), findings{
			Buckets: "home ctl-0, draining ctl-0, loan ctl-1", Problems: texts{"draining: …in bucket 1 …"},
		}},
		"leaving":     {fleet(2, both, both, watching, state(1, ordinal.Leaving)), findings{Pods: "Running member, Running leaving", Problems: texts{"draining: …in bucket 1 …"}}},
		"handoff":     {fleet(2, both, ints{0, 1, nobody}, watching), findings{Problems: texts{"in-transit: no known owner for bucket 2…"}}},
		"a new Lease": {fleet(2, both, ints{0, 1, nobody}, watching, func(r *ordinal.Record) { r.Settling = 1 }), findings{Problems: texts{"settling: …"}}},
		"no borrower": {fleet(2, both, ints{0, 1, nobody}, watching, all(func(m *ordinal.Member) { m.Misconfigured = true })), findings{Problems: texts{"no-borrower: …"}}},
		"an unpatched pod's bucket is lent": {fleet(2, ints{0}, ints{0, 0}, watching), findings{Notes: mixedNotes, Problems: texts{
			"contested: bucket 1 is reconciled by pods ctl-0, ctl-1; let the rollout finish…",
		}}},
		"a pod is down": {append(fleet(2, both, both, watching), pending("ctl-1")), findings{Pods: "Running member, Pending silent", Problems: texts{"pod-not-running: …enable ctl -n ci --failover)"}}},
		"a pod has left, under failover": {
			append(fleet(2, both, ints{0, 0}, state(1, ordinal.Left), all(func(m *ordinal.Member) { m.Failover = true })), pending("ctl-1")),
			findings{Count: "1 failover", Pods: "Running member, Pending left", Buckets: "home ctl-0, loan ctl-0"},
		},
		"a silent pod": {fleet(2, both, ints{0, nobody}, watching, state(1, ordinal.Silent)), findings{Problems: texts{"departed: no known owner for bucket 1…", "silent-member: pod ctl-1: …"}}},
		"a pod with another's number": {append(fleet(2, ints{0}, ints{0, nobody}, watching), podEnv("ctl-1", compat.EnvControllerOrdinal, "ctl-7")), findings{
			Notes: mixedNotes, Problems: texts{"no-member: no known owner for bucket 1…", "surplus-pods: pod ctl-1…"},
		}},
		"no pod writes": {append(fleet(2, both, both), stalled), findings{Buckets: "unowned, unowned", Problems: texts{"stalled-record: …name what refuses their writes"}}},
		"no pod writes, after a rollback": {append(fleet(2, both, both), stalled, recordWritten(2*day)), findings{
			Outage: "-48h0m0s ?", Problems: texts{"stalled-record: …kubectl delete lease/everyshard.ctl.c -n ci)"},
		}},
		"scaled down": {fleet(1, both, ints{0, nobody}, state(1, ordinal.Left)), findings{Problems: texts{"awaiting-grace: …pod ctl-1 is gone…for 1h0m0s…"}}},
		"count declared too high": {
			fleet(2, ints{1}, ints{nobody, 1, nobody}, all(func(m *ordinal.Member) { m.Count = ordinal.Count{Source: ordinal.Declared, Declared: 3} })),
			findings{Buckets: "home ctl-0, home ctl-1, unowned", Problems: texts{"reserved-without-pod: no owner for bucket 2: …"}, Notes: texts{stockNote, scaleDownNote}},
		},
		"a member's stale count": {fleet(2, both, both, watching, func(r *ordinal.Record) { r.Members[1].Count.Declared = 1 }), findings{Problems: texts{`stale-count: pod "ctl-1" has a stale…`}}},
		"a member wants other buckets": {fleet(2, both, both, watching, func(r *ordinal.Record) { r.Members[1].Wants.Buckets = 3 }), findings{
			Problems: texts{`names-differ: pod "ctl-1" is configured for 3 buckets…`},
		}},
		"an unpatched pod has other buckets": {append(fleet(2, ints{1}, ints{nobody, 1, 1}, watching), buckets("2")), findings{
			Problems: texts{"names-differ: pod ctl-0: …"}, Notes: texts{stockNote, "ConfigMap config-leader-election asks for 2 buckets…"},
		}},
		"rolled back": {fleet(2, both, ints{nobody, nobody}, state(0, ordinal.Left), state(1, ordinal.Left)), findings{Mode: "stock", Notes: mixedNotes}},
	}.run(t)
}

func TestTwoControllersOrASplitFleet(t *testing.T) {
	sidecar := func(group string) option {
		return func(w *workload.Workload) {
			second := w.Template.Spec.Containers[0].DeepCopy()
			second.Name = "second"
			w.Template.Spec.Containers = append(w.Template.Spec.Containers, *second)
			env(compat.EnvGroup, group)(w)
		}
	}
	partition := func(w *workload.Workload) {
		w.Strategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{Partition: new(int32(1))}
	}
	whole := func(component, group string) step { return record(component, group, []int{0, 1}, []int{0, 1, 0}) }
	low := func(component, group string) step { return record(component, group, []int{0}, []int{0, nobody, 0}) }
	high := func(component, group string) step { return record(component, group, []int{1}, []int{nobody, 1, 1}) }
	notes := texts{scaleDownNote}
	patched, mixed := findings{Mode: "patched", Notes: notes}, findings{Mode: "mixed", Notes: texts{stockNote, scaleDownNote}}
	split := func(problem string) findings {
		return findings{Problems: texts{"split-fleet: " + problem}, Notes: notes}
	}
	const twice = "more than one pod reconciles bucket 2: the pods are split…"
	for name, tt := range map[string]struct {
		given []step
		want  []findings
	}{
		"two containers, two groups":     {given(set(2, sidecar("b")), whole("a", ""), whole("a", "b")), []findings{patched, patched}},
		"two containers, two components": {given(set(2, sidecar("")), whole("a", ""), whole("b", "")), []findings{patched, patched}},
		"one container, two components":  {given(set(2), whole("a", ""), whole("b", "")), []findings{patched, patched}},
		"each container on another pod":  {given(set(2, sidecar("b")), low("a", ""), high("a", "b")), []findings{mixed, mixed}},
		"one of two containers renamed":  {given(set(2, sidecar("")), whole("a", ""), low("b", ""), high("c", "")), []findings{patched, split(twice)}},
		"a group that no pod shows":      {given(set(2, partition), low("a", "old"), high("a", "")), []findings{split(twice + `group "old") has pod ctl-0…a partition holds back…`)}},
		"the other Lease is abandoned":   {given(set(2), low("a", ""), high("a", "old"), stalled), []findings{mixed}},
		"and another bucket count": {given(set(2), low("a", ""), record("b", "", []int{1}, []int{nobody, 1}), buckets("3")), []findings{{
			Problems: texts{"in-transit: no known owner for bucket 1…", "split-fleet: …the Leases have different buckets…"}, Notes: notes,
		}}},
		"no bucket held twice": {given(set(2), low("a", ""), record("b", "", []int{1}, []int{nobody, 1, nobody})), []findings{{
			Notes: texts{"…No bucket is held in more than one of them now", scaleDownNote},
		}}},
	} {
		t.Run(name, func(t *testing.T) { expect(t, tt.given, tt.want...) })
	}
}
