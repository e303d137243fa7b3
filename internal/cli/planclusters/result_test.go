package planclusters

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/everyshard/everyshard/internal/cli/clustersecret"
	"github.com/everyshard/everyshard/sharding"
)

func TestWarnings(t *testing.T) {
	const a = "stringData: {server: 'https://a'"
	withoutUID := func(text string) string { return strings.ReplaceAll(text, "uid:", "x:") }
	inNamespace := func(namespace string) string {
		return strings.Replace(secret("a", a+"}"), "{name", "{namespace: "+namespace+", name", 1)
	}
	for says, text := range map[string]string{
		"no Secret has the label":      "kind: List\nitems: []",
		`pin "one" is no shard number`: secret("a", a+", shard: one}"),
		`(2 in all): if the input lacks those Secrets`: "kind: SealedSecret\nmetadata: {name: a, labels: {" + secretTypeLabel + ": cluster}}\n---\n" +
			"kind: SealedSecret\nmetadata: {name: b}\nspec: {template: {metadata: {labels: {" + secretTypeLabel + ": cluster}}}}",
		`ExternalSecret "a"`:               "kind: ExternalSecret\nmetadata: {name: a}\nspec: {target: {template: {metadata: {labels: {" + secretTypeLabel + ": cluster}}}}}",
		"it has no server":                 secret("a", ""),
		"it is counted here":               withoutUID(secret("a", a+", config: hunter2}")),
		"given more than once":             secret("a", a+"}") + secret("a", a+"}"),
		`namespaces ["one" "two"]`:         inNamespace("one") + inNamespace("two"),
		"the live winner may differ":       withoutUID(secret("a", a+", shard: 1}") + secret("b", a+", shard: 2}")),
		"go to shard 0 (1 in all)":         secret("a", a+"}") + "---\nkind: Application\nspec: {destination: {name: b}}",
		`"https://xxxxx@a", so they share`: secret("a", "stringData: {server: 'https://u:hunter2@a', name: 'https://u:hunter2@a'}") + secret("b", "stringData: {server: 'https://u:hunter2@a'}"),
	} {
		result := must(planOf(text, sharding.RendezvousURL))
		if !slices.ContainsFunc(result.Warnings, func(warning string) bool { return strings.Contains(warning, says) }) {
			t.Errorf("no warning says %q: %q", says, result.Warnings)
		}
		if encoded := must(json.Marshal(result)); strings.Contains(string(encoded), "hunter2") {
			t.Errorf("a credential is shown: %s", encoded)
		}
	}
	if result := must(planOf(secret("a", a+"}"), sharding.ConsistentHashing)); len(result.Warnings) != 1 || !strings.Contains(result.Warnings[0], "depends on the Applications") {
		t.Errorf("warnings without Applications: %q", result.Warnings)
	}
}

func TestAMissingUIDMattersOnlyWhereItPlacesACluster(t *testing.T) {
	for _, algorithm := range sharding.Algorithms() {
		for pin, refused := range map[string]bool{"": algorithm.UsesIDs(), "1": algorithm.UsesIDs() && algorithm != sharding.Legacy} {
			_, err := planOf(strings.Replace(secret("red", "stringData: {server: a, shard: '"+pin+"'}"), "uid:", "x:", 1), algorithm)
			if (err != nil) != refused || refused && !strings.Contains(err.Error(), `metadata.uid is missing from Secret "red"`) {
				t.Errorf("%s with pin %q: %v", algorithm, pin, err)
			}
		}
	}
}

func TestASecretTakesThePlaceOfTheImplicitCluster(t *testing.T) {
	result := must(planOf(secret("local", "data: {server: YQ==}\nstringData: {server: 'https://kubernetes.default.svc/'}"), sharding.Legacy))
	if len(result.Clusters) != 1 || result.Clusters[0].ID != "local" {
		t.Errorf("clusters: %+v", result.Clusters)
	}
}

func TestSkipReconcileIsShown(t *testing.T) {
	text := strings.Replace(secret("a", "stringData: {server: a}"), "{name", "{annotations: {"+clustersecret.SkipAnnotation+": 'true'}, name", 1)
	if result := must(planOf(text, sharding.Legacy)); result.Clusters[0].notes() != "skip-reconcile" {
		t.Errorf("clusters: %+v", result.Clusters)
	}
}

func TestAClusterWhoseConfigArgoCDRejectsIsLeftOut(t *testing.T) {
	for config, says := range map[string]string{
		`hunter2`:   "is not a JSON object",
		`"hunter2"`: "is not a JSON object",
		`{"tlsClientConfig": {"insecure": "hunter2"}}`:  "wrong type in tlsClientConfig.insecure",
		`{"tlsClientConfig": {"caData": "-hunter2"}}`:   "not base64",
		`{"execProviderConfig": {"args": "hunter2"}}`:   "wrong type in execProviderConfig.args",
		`{"awsAuthConfig": null, "other": ["hunter2"]}`: "",
		`{"tlsClientConfig": {"caData": "aGk="}}`:       "",
		`null`: "",
	} {
		result := must(planOf(secret("a", "stringData: {server: a, config: '"+config+"'}"), sharding.Legacy))
		warnings, leftOut := strings.Join(result.Warnings, "\n"), len(result.Clusters) == 1
		if leftOut != (says != "") || leftOut != (warnings != "") || !strings.Contains(warnings, says) || strings.Contains(warnings, "hunter") {
			t.Errorf("%s: got %+v, want a warning with %q", config, result, says)
		}
	}
}

func TestArgoCDsOwnClusterCanBeDisabled(t *testing.T) {
	configMap := func(name, enabled string) string {
		return "---\nkind: ConfigMap\nmetadata: {name: " + name + "}\ndata: {cluster.inClusterEnabled: " + enabled + "}\n"
	}
	a, own := secret("a", "stringData: {server: a}"), secret("0", "stringData: {server: '"+clustersecret.InClusterServer+"'}")
	for text, want := range map[string]string{
		a + configMap("argocd-cm", `"false"`):      "a:0",
		configMap("argocd-cm", "false") + a + own:  "a:0",
		a + configMap("argocd-cm", `"False"`):      "a:1 in-cluster:0",
		a + own + configMap("argocd-cm", `"true"`): "0:0 a:1",
		a + configMap("argocd-rbac-cm", `"false"`): "a:1 in-cluster:0",
	} {
		var got []string
		for _, c := range must(planOf(text, sharding.RoundRobin)).Clusters {
			got = append(got, fmt.Sprint(c.Name, ":", c.Shard))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %q, want %q, from\n%s", got, want, text)
		}
	}
}
