package judge

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/sharding"
)

func TestWorkloadsThatHoldNoLease(t *testing.T) {
	declares, named := env("CONFIG_LEADERELECTION_NAME", "elections"), func(c *cluster) { c.query.Name = "ctl" }
	oldPod := editPod(podC, func(pod *corev1.Pod) { pod.Spec.Containers[0].Args = []string{"-disable-ha"} })
	table{
		"no election":             {given(deployment(3, args("-disable-ha=true"))), findings{Pods: "Running unelected 0, Running unelected 0, Running unelected 0", Problems: texts{"ha-disabled: …"}}},
		"by a variable":           {given(deployment(2, env("OFF", "1"), args("--disable-ha=$(OFF)"))), findings{Problems: texts{"ha-disabled: …"}}},
		"in a sole pod":           {given(deployment(1, args("-disable-ha"))), findings{Progress: "settled"}},
		"which is down":           {given(deployment(1, args("-disable-ha")), pending(podB)), findings{Problems: texts{"pod-not-running: no owner for any key…"}}},
		"in no pod":               {given(deployment(0, args("-disable-ha")), hold("ctl.runs", released)), findings{Problems: texts{"no-replicas: …"}, Notes: texts{"no running pod holds…"}}},
		"in an old pod":           {given(deployment(2), oldPod, hold(runs, stock(podB))), findings{Notes: texts{stockNote}, Problems: texts{"ha-disabled: pod " + podC + "…rollout status…"}}},
		"turned on again":         {given(deployment(2, args("-disable-ha", "-disable-ha=false")), hold(runs, stock(podB))), findings{Notes: texts{stockNote}}},
		"no pod has ever run":     {given(deployment(1, declares), crashed(podB, time.Hour)), findings{Problems: texts{"pod-not-running: …"}}},
		"the same, when named":    {given(deployment(1), named, pending(podB)), findings{Problems: texts{"pod-not-running: …"}}},
		"the pods are starting":   {given(deployment(1), named, started(podB, time.Second)), findings{Problems: texts{"pod-starting: …"}}},
		"they may not use Leases": {given(deployment(1, declares), reviews(snapshot.Denied)), findings{Notes: texts{stockNote}, Problems: texts{"leases-forbidden: …(everyshard enable deployment/ctl -n ci)"}}},
	}.run(t)

	judged, err := Report(take(t, given(deployment(1), hold(runs, stock(podB)), add(workload.Deployment, "activator", 1, knative), add(workload.Deployment, "web", 1))))
	if err != nil {
		t.Fatal(err)
	}
	const want = "no Lease leads to Deployment ci/activator, which…"
	if len(judged.Fleets) != 1 || len(judged.Notes) != 1 || abridge(judged.Notes[0], want) != want {
		t.Errorf("want one fleet and the note %q, got %+v", want, judged)
	}
}

func TestWorkloadsThatShareKeys(t *testing.T) {
	const tekton = "tekton-pipelines-controller.github.com.tektoncd.pipeline.pkg.reconciler.taskrun.reconciler"
	install := func(reconciler string, options ...option) []step {
		return given(deployment(1, options...), hold(reconciler, stock(podB)))
	}
	argo := func(apps ...string) []step {
		return given(argoSet(1), func(c *cluster) {
			for _, app := range apps {
				c.argo.Apps = append(c.argo.Apps, snapshot.App{App: sharding.App{Namespace: "team", Name: app, ClusterName: "in-cluster"}})
			}
		})
	}
	unelected := func(options ...option) step {
		return add(workload.Deployment, "copy", 1, append(options, image("ctl:v2"), knative, args("--disable-ha"))...)
	}
	const none, note, problem = "", "note", "problem"
	for name, tt := range map[string]struct {
		// here and elsewhere are two namespaces.
		here, elsewhere []step
		want            string
	}{
		"one program":                      {install(runs), install(runs), note},
		"from two registries":              {install("ctl.example.com.pkg.runs.reconciler"), install("ctl.example.com.pkg.runs.reconciler", image("mirror")), note},
		"two programs with one short name": {install(runs), install(runs, image("other")), none},
		"other reconcilers of one image":   {install(runs), install(tasks), none},
		"in two modes":                     {install(runs), given(set(1), buckets("1")), note},
		"one is down":                      {install(runs), append(install(runs), pending(podB)), none},
		"Tekton":                           {install(tekton), install(tekton), problem},
		"Tekton, once confined":            {install(tekton), install(tekton, args("-namespace", "a")), problem},
		"Tekton, confined apart":           {install(tekton, args("--namespace=b")), install(tekton, args("-namespace", "a")), none},
		"a copy that does not elect":       {append(install(runs), unelected()), nil, problem},
		"with another setting":             {append(install(runs), unelected(env("WATCH", "a"))), nil, note},
		"two Argo CDs in one namespace":    {append(argo(), add(workload.StatefulSet, "copy", 1, argoProgram)), nil, problem},
		"two Argo CDs":                     {argo("a"), argo("b"), none},
		"with an app in common":            {argo("a", "b"), argo("b"), problem},
	} {
		t.Run(name, func(t *testing.T) {
			s := take(t, tt.here)
			for _, w := range take(t, tt.elsewhere).Workloads {
				if w.Elector != nil {
					w.Elector.Program.Namespace = "other"
				}
				for _, c := range w.Controllers {
					c.Namespace = "other"
				}
				for _, a := range w.ArgoCD {
					a.Namespace = "other"
				}
				s.Workloads = append(s.Workloads, w)
			}
			judged, err := Report(s)
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, f := range judged.Fleets {
				found, finding := summarize(f), none
				has := func(texts texts, pattern string) bool {
					return slices.ContainsFunc(texts, func(text string) bool { return abridge(text, pattern) == pattern })
				}
				if has(found.Problems, "shared-keys: …") {
					finding = problem
				} else if has(found.Notes, "this controller also runs in …") {
					finding = note
				}
				got = append(got, finding)
			}
			if diff := cmp.Diff([]string{tt.want, tt.want}, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
