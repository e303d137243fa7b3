package judge

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/cli/clustersecret"
	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/sharding"
)

func TestWhyAnAppIsNotReconciled(t *testing.T) {
	ask := func(app snapshot.App, more ...step) []step {
		app.Namespace, app.Name = namespace, "web"
		return append(append(given(argoSet(1), secret("east", east, "")), more...), func(c *cluster) { c.argo.Apps, c.query.ArgoCDApp = []snapshot.App{app}, "web" })
	}
	to := func(server, name string) snapshot.App {
		return snapshot.App{App: sharding.App{Server: server, ClusterName: name}}
	}
	data := func(key, value string) func(*corev1.Secret) {
		return func(s *corev1.Secret) { s.Data[key] = []byte(value) }
	}
	bad := func(why string, notes ...string) findings {
		return findings{Problems: texts{"bad-destination: app ci/web is not reconciled: " + why}, Notes: notes}
	}
	const own = clustersecret.InClusterServer
	skipped := to(east, "")
	skipped.Skipped = true
	ownOff := func(c *cluster) { c.argo.Settings = map[string]string{"cluster.inClusterEnabled": "false"} }
	table{
		"its own annotation": {ask(skipped), findings{Lookup: east + " 0 [] computed", Problems: texts{"app-skipped: …(kubectl annotate applications.argoproj.io/web -n ci argocd.argoproj.io/skip-reconcile-)"}}},
		"its cluster's annotation": {ask(to(west, ""), secret("west", west, "", func(s *corev1.Secret) {
			s.Annotations = map[string]string{clustersecret.SkipAnnotation: "1"}
		})), findings{Problems: texts{"app-skipped: …the Secret of its cluster…"}}},
		"a server and a name": {ask(to(east, "name-east")), bad("its destination has both…")},
		"neither":             {ask(to("", "")), bad("its destination has neither…")},
		"an unknown server":   {ask(to("https://u:"+password+"@west", "")), bad("no cluster has the server…")},
		"a shared name":       {ask(to("", "name-east"), secret("west", west, "", data("name", "name-east"))), bad(`Secrets east, west all have the name "name-east"…`)},
		"a newline":           {ask(to(west, ""), secret("west", west+"\n", "")), bad(`…Secret west has "`+west+`\n", which ends in a newline…`, "Secret west has the server…")},
		"a space in a name":   {ask(to("", "w"), secret("west", west, "", data("name", "w "))), bad(`…Secret west has "w ", which has whitespace around it…`)},
		"another spelling":    {ask(to(east+":443", "")), bad(`…Secret east has "` + east + `"; make the two the same…`)},
		"the Secret's name":   {ask(to("", "west"), secret("west", west, "", data("name", ""))), bad(`…Secret west has ""…`)},
		"a rejected Secret":   {ask(to(west, ""), secret("west", west, "", data("config", "["))), bad("Argo CD ignores Secret west…", "Argo CD ignores Secret west…")},
		"its own cluster off": {ask(to("", "in-cluster"), ownOff), bad("cluster.inClusterEnabled is false…")},

		"in-cluster":                     {ask(to("", "in-cluster")), findings{Lookup: own + " 0 [ctl-0] computed"}},
		"in-cluster, under another name": {ask(to("", "in-cluster"), secret("home", own, "")), findings{Lookup: own + " 0 [ctl-0] computed"}},
		"another cluster with that name": {ask(to("", "in-cluster"), secret("west", west, "", data("name", "in-cluster"))), findings{Lookup: west + " 0 [ctl-0] computed"}},
		"a note, if nobody asks for it":  {append(ask(to(west, "")), func(c *cluster) { c.query.ArgoCDApp = "" }), findings{Notes: texts{"…add --argocd-app ci/web"}}},
	}.run(t)
}

func TestArgoCDSettingsAsItReadsThem(t *testing.T) {
	onHost := func(w *workload.Workload) { w.Template.Spec.HostNetwork = true }
	onNode := func(pod, node string) step { return editPod(pod, func(p *corev1.Pod) { p.Spec.NodeName = node }) }
	two := func(nodes ...string) []step {
		return given(argoSet(2, shards("2"), onHost), secret("east", east, "1"), onNode("ctl-0", nodes[0]), onNode("ctl-1", nodes[1]))
	}
	vouched := func(c *cluster) { c.query.ArgoCDPatched = true }
	longNames := func(w *workload.Workload) {
		w.Template.Spec.SetHostnameAsFQDN, w.Template.Spec.Subdomain = new(true), "ctl"
	}
	const hostNote, byName = "on the host's network a pod has its node's name…", "…so that each pod goes by its own name…add --argocd-patched"
	clash, idle := texts{"contested: shard 0 is managed by pods ctl-0, ctl-1; " + byName, "unclaimed: no owner for shard 1" + byName}, texts{computedNote, idleNote}
	follows := func(replicas int) step {
		return func(c *cluster) {
			c.argo.Followed = &workload.Workload{ObjectMeta: c.workloads[0].ObjectMeta, Replicas: replicas}
		}
	}
	byVariable := env(snapshot.DynamicVariable, "TRUE")
	table{
		"one pod on a node's network": {given(argoSet(1, onHost), onNode("ctl-0", "ip-10-0-1-23")), findings{Buckets: "home ctl-0 1 0", Notes: texts{
			hostNote + "(ctl-0 is ip-10-0-1-23). A sole unpatched replica manages every cluster…A patched pod goes by the ordinal in its own name…",
		}}},
		"which took the node's number": {given(argoSet(1, onHost), onNode("ctl-0", "ip-10-0-1-23"), member("ip-10-0-1-23", -1, 1)), findings{
			Notes: texts{hostNote}, Problems: texts{"unclaimed: no owner for shard 0…run a patched image (everyshard patch) of this release…pod-index']"},
		}},
		"two pods on nodes' networks": {two("ip-10-0-1-23", "node"), findings{Problems: clash, Notes: texts{hostNote + "shard 0 for ctl-0, shard 0 for ctl-1…", computedNote}}},
		"whose numbers happen to fit": {two("node-1", "node-0"), findings{Buckets: "home ctl-1 1 0, home ctl-0 1 0", Notes: texts{hostNote, computedNote}}},
		"which are patched":           {append(two("ip-10-0-1-23", "node"), vouched), findings{Buckets: "home ctl-0 1 0, home ctl-1 1 0", Notes: texts{hostNote, computedNote}}},
		"with the patch turned off": {append(two("ip-10-0-1-23", "node"), vouched, podEnv("ctl-1", compat.EnvDisable, "true")), findings{
			Problems: clash, Notes: texts{hostNote, computedNote},
		}},
		"long host names": {given(argoSet(2, shards("2"), longNames), secret("east", east, "1")), findings{Problems: clash, Notes: texts{"setHostnameAsFQDN…", computedNote}}},
		"a shard with a newline": {given(add(workload.StatefulSet, "a", 1, shards("2"), env(compat.ArgoShardVariable, "0")), add(workload.StatefulSet, "b", 1, shards("2"), env(compat.ArgoShardVariable, "1\n"))), findings{
			Notes: idle, Problems: texts{"contested: shard 0 is managed by pods a-0, b-0…", "unclaimed: …"},
		}},
		"an algorithm in capitals": {given(argoSet(1, args("--sharding-method=Round-Robin"))), findings{Notes: texts{`an unpatched controller does not take "Round-Robin" for round-robin…`}}},
		"an empty flag wins":       {given(argoSet(1, env(compat.ArgoAlgorithmVariable, "fair"), args("--sharding-method="))), findings{}},
		"a malformed option":       {given(argoSet(1, env(compat.EnvFailover, "maybe"))), findings{Notes: texts{`EVERYSHARD_FAILOVER is "maybe"…`}}},

		"dynamic by its flag":      {given(argoDeployment(1, ownCount, args("--dynamic-cluster-distribution-enabled"))), findings{Count: "1 deployment"}},
		"the flag turns it off":    {given(argoDeployment(2, dynamic, args("--dynamic-cluster-distribution-enabled=false"))), findings{Problems: texts{"no-ordinal: …"}}},
		"it follows no Deployment": {given(argoDeployment(1, byVariable), pending(podB)), findings{Problems: texts{"pod-not-running: …", "bad-variable: …ARGOCD_APPLICATION_CONTROLLER_NAME=ctl)"}}},
		"it follows another":       {given(argoDeployment(1, byVariable), follows(2)), findings{Count: "2 deployment", Notes: idle, Problems: texts{"unclaimed: …", "stale-count: …which has 2…"}}},
		"dynamic, with one shard for all": {given(argoDeployment(2, dynamic, env(compat.ArgoShardVariable, "0"))), findings{Notes: idle, Problems: texts{
			"contested: …remove ARGOCD_CONTROLLER_SHARD…", "unclaimed: …",
		}}},
	}.run(t)
}
