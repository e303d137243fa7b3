package judge

import (
	"errors"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/cli/clustersecret"
	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/cli/words"
	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/internal/injected/argocd/fencename"
	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/fence"
	"github.com/everyshard/everyshard/sharding"
)

const (
	east, west, password = "https://east.example.com", "https://west.example.com", "hunter2"
	computedNote         = "each shard's clusters are computed from the Secrets…"
	idleNote             = "no cluster is on shard…"
)

var (
	errRefused = apierrors.NewForbidden(schema.GroupResource{Resource: "things"}, "", errors.New("refused"))
	ownCount   = env(snapshot.DeploymentVariable, "ctl")
)

func dynamic(w *workload.Workload) {
	env(snapshot.DynamicVariable, "true")(w)
	ownCount(w)
}

func argoProgram(w *workload.Workload) {
	w.Template.Spec.Containers[0].Command = []string{"/usr/local/bin/argocd-application-controller"}
}

func shards(count string) option { return env(compat.ArgoReplicasVariable, count) }

func argoSet(replicas int, options ...option) step {
	return add(workload.StatefulSet, "ctl", replicas, append(options, argoProgram)...)
}

func argoDeployment(replicas int, options ...option) step {
	return add(workload.Deployment, "ctl", replicas, append(options, argoProgram)...)
}

// secret registers a cluster.
func secret(name, server, pin string, edits ...func(*corev1.Secret)) step {
	return func(c *cluster) {
		s := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}, Data: map[string][]byte{
			"name": []byte("name-" + name), "server": []byte(server), "shard": []byte(pin), "config": []byte(`{"bearerToken":"` + password + `"}`),
		}}
		for _, edit := range edits {
			edit(s)
		}
		c.argo.Secrets = append(c.argo.Secrets, s)
	}
}

// twoShards has a cluster on each shard: Argo CD's own, and east.
func twoShards(more ...step) []step {
	return append(given(argoSet(2, shards("2")), secret("east", east, "1")), more...)
}

func TestArgoCDSettings(t *testing.T) {
	notes, idle := texts{computedNote}, texts{computedNote, idleNote}
	onDelete := edit(func(w *workload.Workload) { w.Strategy.Type = appsv1.OnDeleteStatefulSetStrategyType })
	edited := func(c *cluster) {
		c.source = workload.SourceData{Values: map[string]string{"algorithm": "legacy"}, Managed: editedAgo("algorithm", time.Hour)}
	}
	table{
		"healthy": {twoShards(), findings{Mode: "argocd", Count: "2 ARGOCD_CONTROLLER_REPLICAS", Buckets: "home ctl-0 1 0, home ctl-1 1 0", Notes: notes}},
		"count too high": {given(argoSet(2, shards("3"))), findings{Notes: idle, Problems: texts{
			"stale-count: …from 2 up have no owner; …(kubectl set env statefulset/ctl -n ci -c controller ARGOCD_CONTROLLER_REPLICAS=2)",
		}}},
		"count of one":                   {given(argoSet(2, shards("1"))), findings{Problems: texts{"stale-count: …each unpatched pod manages every cluster…"}}},
		"count too low":                  {given(argoSet(3, shards("2"), ownedBy("ArgoCD"))), findings{Notes: idle, Problems: texts{"stale-count: …from ordinal 2 up have no shard…to 3 in ArgoCD/main, which would undo…"}}},
		"count missing":                  {given(argoSet(2)), findings{Problems: texts{"stale-count: ARGOCD_CONTROLLER_REPLICAS is not set…"}}},
		"count spaced":                   {given(argoSet(2, shards("2 "))), findings{Notes: idle, Problems: texts{"bad-variable: …that is no number…"}}},
		"no replicas":                    {given(argoSet(0, shards("1"))), findings{Problems: texts{"no-replicas: …--replicas=1)"}}},
		"bad algorithm":                  {given(argoSet(1, args("--sharding-method=fair"))), findings{Problems: texts{`bad-variable: the sharding algorithm is not valid…"fair"…`}}},
		"the template has another count": {twoShards(edit(shards("3"))), findings{Notes: texts{"the pod template has ARGOCD_CONTROLLER_REPLICAS=3 and the pods 2…", computedNote}}},
		"the pods have an old count":     {given(argoSet(2, shards("3")), edit(shards("2")), onDelete), findings{Notes: idle, Problems: texts{"stale-count: …delete each pod that has the old template"}}},
		"one pod has another count":      {twoShards(podEnv("ctl-1", compat.ArgoReplicasVariable, "3")), findings{Notes: notes, Problems: texts{"stale-count: pod ctl-1: the replica count differs…"}}},
		"algorithms differ":              {twoShards(podEnv("ctl-0", compat.ArgoAlgorithmVariable, "round-robin")), findings{Notes: notes, Problems: texts{"algorithms-differ: …algorithms round-robin, legacy…"}}},
		"a setting was edited": {given(argoSet(2, shards("2"), envFromSource(compat.ArgoAlgorithmVariable, "algorithm")), edited, started("ctl-1", time.Minute)), findings{
			Notes: texts{"ConfigMap params, which supplies algorithm, was edited after pod ctl-0 started…", computedNote, idleNote},
		}},
		"a pod is down": {twoShards(pending("ctl-1")), findings{Notes: notes, Problems: texts{"pod-not-running: no owner for shard 1: ctl-1 is Pending…"}}},
		"one shard for all": {given(argoSet(2, shards("2"), env(compat.ArgoShardVariable, "0"))), findings{Notes: idle, Problems: texts{
			"contested: shard 0 is managed by pods ctl-0, ctl-1; remove ARGOCD_CONTROLLER_SHARD…", "unclaimed: no owner for shard 1…",
		}}},
		"ordinals from 1": {given(argoSet(2, shards("2"), startAt(1))), findings{Notes: idle, Problems: texts{"unclaimed: no owner for shard 0…ordinals start at 0…"}}},
		"a key":           {given(argoSet(1), askKey), findings{Notes: texts{"--key does not apply…"}}},
	}.run(t)
}

func TestArgoCDLayouts(t *testing.T) {
	idle := texts{computedNote, idleNote}
	part := func(name, shard string, replicas int) step {
		return add(workload.StatefulSet, name, replicas, shards("2"), env(compat.ArgoShardVariable, shard))
	}
	taken := func(pods ...string) step {
		return func(c *cluster) {
			for shard, pod := range pods {
				c.argo.Taken = append(c.argo.Taken, snapshot.TakenShard{ShardNumber: shard, ControllerName: pod})
			}
		}
	}
	namesake := func(c *cluster) {
		c.argo.Namesake = &workload.Workload{ObjectMeta: c.workloads[0].ObjectMeta, Kind: workload.StatefulSet, Replicas: 1}
	}
	table{
		"a workload for each shard": {given(part("a", "0", 1), part("b", "1", 1)), findings{Buckets: "home a-0 1 0, home b-0 0 0", Notes: idle}},
		"one is absent":             {given(part("a", "0", 1)), findings{Notes: idle, Problems: texts{"unclaimed: …run one workload for each shard from 0 to 1…"}}},
		"one is stopped":            {given(part("a", "0", 1), part("b", "1", 0)), findings{Notes: idle, Problems: texts{"unclaimed: …(kubectl scale statefulset/b -n ci --replicas=1)"}}},
		"the others cannot be seen": {given(part("a", "0", 1), func(c *cluster) { c.argo.PartsErr = errRefused }), findings{Error: "…shard 0 of 2, and the others cannot be looked for…"}},

		"dynamic":                         {given(argoDeployment(2, dynamic), taken(podC, podB)), findings{Count: "2 deployment", Buckets: "home " + podC + " 1 0, home " + podB + " 0 0", Notes: idle}},
		"dynamic, a shard is free":        {given(argoDeployment(2, dynamic), taken(podC, "ctl-old")), findings{Notes: idle, Problems: texts{"unclaimed: no owner for shard 1…argocd-app-controller-shard-cm…"}}},
		"dynamic, beside its StatefulSet": {given(argoDeployment(1, dynamic), namesake), findings{Problems: texts{"contested: StatefulSet ctl runs the controller too…statefulset/ctl -n ci --replicas=0)"}}},
		"dynamic in a StatefulSet":        {given(argoSet(1, dynamic)), findings{Error: "…shards follow a Deployment and not this StatefulSet"}},

		"a Deployment of one":      {given(argoDeployment(1)), findings{Buckets: "home " + podB + " 1 0"}},
		"in its rollout":           {given(argoDeployment(2), scaled(1)), findings{Problems: texts{"contested: …rollout status deployment/ctl…"}}},
		"a Deployment of none":     {given(argoDeployment(0)), findings{Problems: texts{"no-replicas: …the Deployment has 0 replicas…"}}},
		"a Deployment with shards": {given(argoDeployment(2, shards("2"))), findings{Problems: texts{"no-ordinal: …--replicas=1 && kubectl set env deployment/ctl…"}}},
	}.run(t)
}

func TestArgoCDSecrets(t *testing.T) {
	notes := texts{computedNote}
	vouched := func(c *cluster) { c.query.ArgoCDPatched = true }
	skip := func(s *corev1.Secret) { s.Annotations = map[string]string{clustersecret.SkipAnnotation: "true"} }
	data := func(key, value string) func(*corev1.Secret) {
		return func(s *corev1.Secret) { s.Data[key] = []byte(value) }
	}
	pinned := func(pin string, edits ...func(*corev1.Secret)) []step {
		return twoShards(secret("west", west, pin, edits...))
	}
	const duplicates, withPassword = "Secrets east, twin are duplicates…", "https://u:" + password + "@west"
	byURL := edit(args("--sharding-method", "rendezvous-url"))
	table{
		"duplicates":                 {twoShards(secret("twin", "https://EAST.example.com:443/", "")), findings{Notes: notes, Problems: texts{"duplicate-server: " + duplicates + "add --argocd-patched"}}},
		"duplicates with a password": {twoShards(secret("a", withPassword, ""), secret("b", withPassword, "")), findings{Notes: notes, Problems: texts{"duplicate-server: Secrets a, b …"}}},
		"duplicates, when patched":   {twoShards(secret("twin", east, ""), vouched), findings{Notes: texts{duplicates, computedNote}}},
		"duplicates pinned alike":    {twoShards(secret("twin", east, "1")), findings{Notes: texts{duplicates, computedNote}}},
		"duplicates pinned apart":    {twoShards(secret("twin", east, "0")), findings{Notes: texts{duplicates, computedNote}, Problems: texts{"conflicting-pin: …"}}},
		"one duplicate is skipped":   {twoShards(secret("twin", east, "1", skip)), findings{Notes: texts{duplicates, computedNote, idleNote}, Problems: texts{"conflicting-skip: …"}}},
		"an algorithm of the patch":  {given(argoSet(1), byURL, pending("ctl-0")), findings{Problems: texts{"pod-not-running: …"}, Notes: texts{"…an unpatched one uses legacy in its place…"}}},
		"a pin too high":             {pinned("7"), findings{Notes: notes, Problems: texts{"ignored-pin: …shard 7…gives that cluster to shard 0…kubectl patch secret/west…"}}},
		"a negative pin":             {pinned("-1"), findings{Notes: notes, Problems: texts{"ignored-pin: …that cluster has no owner, unless the controller is patched…"}}},
		"a bad pin, when patched":    {append(pinned("7"), vouched), findings{Notes: notes, Problems: texts{"ignored-pin: …does not exist, so the pin is ignored…"}}},
		"a pin that is no number": {pinned("one", func(s *corev1.Secret) { s.OwnerReferences = owner("ExternalSecret") }), findings{
			Notes: notes, Problems: texts{`ignored-pin: …"one"…remove the pin in ExternalSecret/main…`},
		}},
		"a pin with a newline": {pinned("1\n"), findings{Notes: texts{`an unpatched controller ignores the pin "1\n"…`, computedNote}}},
		"no server":            {pinned("", data("server", "")), findings{Notes: texts{"Secret west: it has no server…", computedNote}}},
		"a bad config":         {pinned("", data("config", password)), findings{Notes: texts{"Argo CD ignores Secret west…", computedNote}}},
		"too few clusters":     {given(argoSet(3, shards("3"))), findings{Notes: texts{computedNote, "no cluster is on shards 1, 2. …has only 1 cluster…"}}},
		"an idle shard":        {given(argoSet(2, shards("2")), secret("east", east, "0")), findings{Notes: texts{computedNote, "no cluster is on shard 1, …Pin clusters there…"}}},
		"its own cluster is off": {twoShards(func(c *cluster) { c.argo.Settings = map[string]string{"cluster.inClusterEnabled": "false"} }), findings{
			Buckets: "home ctl-0 0 0, home ctl-1 1 0", Notes: texts{computedNote, idleNote},
		}},
	}.run(t)
}

func TestArgoCDLookupsAndRefusals(t *testing.T) {
	notes := texts{computedNote}
	apps := func(c *cluster) {
		for _, app := range []sharding.App{
			{Namespace: namespace, Name: "by-name", ClusterName: "name-east"}, {Namespace: "team", Name: "by-server", Server: east + "/"},
		} {
			c.argo.Apps = append(c.argo.Apps, snapshot.App{App: app})
		}
	}
	app := func(name string) step { return func(c *cluster) { c.query.ArgoCDApp = name } }
	named := func(name string) step { return func(c *cluster) { c.query.ArgoCDCluster = name } }
	noApps := func(c *cluster) { c.argo.AppsErr = errRefused }
	onEast := findings{Lookup: east + " 1 [ctl-1] computed", Notes: notes}
	table{
		"apps are counted once": {twoShards(apps, secret("twin", east, "1")), findings{Buckets: "home ctl-0 1 0, home ctl-1 1 2", Notes: texts{"…duplicates…", computedNote}}},
		"an app":                {twoShards(apps, app("by-name")), onEast},
		"an app elsewhere":      {twoShards(apps, app("team/by-server")), onEast},
		"no such app":           {twoShards(apps, app("by-server")), findings{Error: `this controller has no Application "ci/by-server"…`, Notes: notes}},
		"a cluster's name":      {twoShards(named("name-east")), onEast},
		"a cluster's Secret":    {twoShards(named("east")), onEast},
		"a cluster's server":    {twoShards(named(east + ":443")), onEast},
		"no such cluster":       {twoShards(named("https://u:" + password + "@west")), findings{Error: "no one cluster has the name or the server…", Notes: notes}},

		"no Leases":  {twoShards(func(c *cluster) { c.argo.LeasesErr = errRefused }), findings{Notes: texts{"the pods are judged by their settings alone…", computedNote}}},
		"no Secrets": {twoShards(func(c *cluster) { c.argo.SecretsErr = errRefused }), findings{Buckets: "home ctl-0, home ctl-1", Error: "duplicate servers and pins were not checked: …"}},
		"no ConfigMap": {twoShards(named("east"), func(c *cluster) { c.argo.SettingsErr = errRefused }), findings{
			Notes: texts{"each shard's clusters were not counted…"}, Error: "without ConfigMap argocd-cm …",
		}},
		"no Applications": {given(argoSet(2, shards("2"), args("--sharding-method=consistent-hashing")), secret("east", east, "1"), secret("west", west, "0"), noApps, app("lost")), findings{
			Notes: texts{"each shard's apps were not counted…", computedNote + "also goes by the Applications, which could not be read"}, Error: "the Applications could not be read…",
		}},
	}.run(t)
}

// member adds a pod's slot, and its Leases of the servers.
func member(pod string, shard, of int, servers ...string) step {
	return func(c *cluster) {
		holding(pod, servers...)(c)
		slot(pod, time.Second, wanting(shard, of, servers...))(c)
	}
}

func holding(pod string, servers ...string) step {
	return func(c *cluster) {
		for _, server := range servers {
			c.addLease(fencename.Of(server), patched(pod))
		}
	}
}

func wanting(shard, of int, servers ...string) claims.Member {
	wants := words.Each(servers, func(server string) string { return fence.WantKey(fencename.Of(server)) })
	return claims.Member{Shard: &claims.Shard{Index: shard, Of: of, Wants: strings.Join(wants, " ")}}
}

func TestArgoCDFence(t *testing.T) {
	const own = clustersecret.InClusterServer
	first, second := member("ctl-0", 0, 2, own), member("ctl-1", 1, 2, east)
	askEast := func(c *cluster) { c.query.ArgoCDCluster = east }
	table{
		"all are members":     {twoShards(first, second, askEast), findings{Pods: "Running member 1, Running member 1", Lookup: east + " 1 [ctl-1] leases"}},
		"one is a member":     {twoShards(first, askEast), findings{Pods: "Running member 1, Running", Lookup: east + " 1 [ctl-1] computed", Notes: texts{computedNote}}},
		"a pod has restarted": {twoShards(first, second, started("ctl-1", 0)), findings{Pods: "Running member 1, Running starting", Problems: texts{"pod-starting: no known owner for shard 1…"}}},
		"a pod has been unpatched since": {twoShards(first, holding("ctl-1", east), slot("ctl-1", 2*time.Hour, wanting(1, 2, east)), started("ctl-1", time.Hour)), findings{
			Pods: "Running member 1, Running", Notes: texts{computedNote},
		}},
		"a Lease is free": {twoShards(first, member("ctl-1", 1, 2)), findings{Problems: texts{`unclaimed: no pod holds the Lease of 1 cluster, such as "` + east + `"…`}}},
		"a pod is down":   {twoShards(first, pending("ctl-1")), findings{Problems: texts{"pod-not-running: no owner for shard 1…"}}},
		"a pod is down, and the other has taken over": {twoShards(member("ctl-0", 0, 2, own, east), pending("ctl-1")), findings{
			Buckets: "home ctl-0 2 0, empty 0 0", Pods: "Running member 2, Pending", Notes: texts{"ctl-1 is Pending. The Leases show one owner for every cluster all the same…", idleNote},
		}},
		"the pods overrule the variable": {given(argoSet(2, shards("3")), secret("east", east, "1"), first, second), findings{
			Count: "2 statefulset", Notes: texts{"…The pods go by the StatefulSet, but unpatched ones would not…"},
		}},
	}.run(t)
}
