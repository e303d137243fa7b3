package planclusters_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/everyshard/everyshard/internal/cli/clitest"
)

const sampleClusters = "testdata/clusters.yaml"

func planClusters(t *testing.T, stdin, flags string) (status int, stdout, stderr string) {
	o := clitest.Pipe(t.Context(), stdin, "plan clusters "+flags)
	return o.Status, o.Stdout, o.Stderr
}

func TestPlanClustersTable(t *testing.T) {
	status, got, stderr := planClusters(t, "", "-f "+sampleClusters+" --replicas 3 --algorithm rendezvous-url --from-algorithm legacy")
	const want = `CLUSTER      SERVER                           SHARD   APPS   NOTES
blue         https://C1.example.com:443       1       0      duplicate, pinned
green        https://c2.example.com           0       1      pin 7 ignored
in-cluster   https://kubernetes.default.svc   2       0      -
red          https://c1.example.com           1       1      duplicate

SHARD   CLUSTERS   SERVERS   APPS
0       1          1         1
1       2          1         1
2       1          1         0

Changing from legacy with --replicas 3 to rendezvous-url with --replicas 3 would move 2 of 4 clusters.
CLUSTER      SERVER                           FROM   TO
green        https://c2.example.com           2      0
in-cluster   https://kubernetes.default.svc   0      2

warning: clusters "red", "blue" are duplicates of the server "https://c1.example.com", so they share shard 1
warning: cluster "green" is pinned to shard 7, which does not exist, so the pin is ignored: use a shard from 0 to 2, or remove the pin
`
	if diff := cmp.Diff(want, got); diff != "" || status != 0 {
		t.Errorf("status %d, %s\n%s", status, stderr, diff)
	}
}

func TestPlanClustersJSON(t *testing.T) {
	input, err := os.ReadFile(sampleClusters)
	if err != nil {
		t.Fatal(err)
	}
	_, stdout, stderr := planClusters(t, string(input), "-f - --algorithm round-robin --replicas 2 --from-replicas 1 --no-in-cluster -o json")
	type cluster struct {
		ID, Name, Server string
		Shard            int
	}
	var got struct {
		Clusters []cluster
		Moves    []struct{ From, To int }
		Warnings []string
	}
	if err := json.Unmarshal([]byte(stdout), &got); err != nil {
		t.Fatal(err, stderr)
	}
	want := []cluster{
		{"7c90a3f4-21be-4c1d-8f37-5d2b9e0c4a02", "blue", "https://C1.example.com:443", 1},
		{"c4f1e8b6-93d7-4e2a-b0c8-6a7d3f5e1b03", "green", "https://c2.example.com", 1},
		{"1b2e7d52-6d0a-4b55-9d5e-0a4c1f6e8a01", "red", "https://c1.example.com", 1},
	}
	if diff := cmp.Diff(want, got.Clusters); diff != "" || len(got.Moves) != 3 || len(got.Warnings) != 2 || strings.Contains(stdout, "hunter2") {
		t.Errorf("%s\n%s", diff, stdout)
	}
}

func TestPlanClustersRefusals(t *testing.T) {
	for flags, says := range map[string]string{
		"-f -":                                   "-f and --replicas are required",
		"-f - --replicas 0":                      "--replicas is 0: use a count from 1 to 10000",
		"-f - --replicas 2 --from-replicas -1":   "--from-replicas is -1",
		"-f - --replicas 2 --from-algorithm foo": `--from-algorithm: unknown sharding algorithm "foo"`,
		"-f missing.yaml --replicas 2":           "missing.yaml",
		"-f - --replicas 2":                      "standard input is empty",
	} {
		if status, stdout, stderr := planClusters(t, "", flags); status != 1 || stdout != "" || !strings.Contains(stderr, says) {
			t.Errorf("%s: status %d, %q, %q; want %q", flags, status, stdout, stderr, says)
		}
	}
}

func TestPathsAreReadAsKubectlReadsThem(t *testing.T) {
	t.Chdir(t.TempDir())
	files := fstest.MapFS{"empty/README.md": {}, "bad/values.yaml": {Data: []byte("a: b")}, "all/blank.yaml": {Data: []byte("# nothing yet\n")}}
	for _, name := range []string{"a.yaml", "b.yml", "c.json", "d.txt", "sub.yaml/e.yaml"} {
		files["all/"+name] = &fstest.MapFile{Data: fmt.Appendf(nil,
			`{"kind":"Secret","metadata":{"name":%q,"labels":{"argocd.argoproj.io/secret-type":"cluster"}},"stringData":{"server":%[1]q}}`, name)}
	}
	if err := errors.Join(os.CopyFS(".", files), os.Symlink("all", "link")); err != nil {
		t.Fatal(err)
	}
	const command = "plan clusters --replicas 1 --no-in-cluster -f "
	for flags, want := range map[string]string{
		"all":              "APPS NOTES a.yaml a.yaml 0 0 - b.yml b.yml 0 0 - c.json c.json 0 0 - SHARD",
		"link":             "APPS 0 3 3 0",
		"all -R":           "sub.yaml/e.yaml 0 0 - SHARD CLUSTERS SERVERS APPS 0 4 4 0",
		"all -f all/d.txt": "APPS 0 4 4 0",
		"all/[ab].y*":      "APPS 0 2 2 0",
		"all/*.yaml":       "APPS 0 2 2 0",
	} {
		clitest.Run(t.Context(), command+flags).Expect(t, 0, want)
	}
	clitest.Run(t.Context(), command+"empty").Expect(t, 1, "directory empty has no .json, .yaml or .yml file")
	clitest.Run(t.Context(), command+"bad/values.yaml").Expect(t, 1, `bad/values.yaml: document 1: not a Kubernetes object`)
	clitest.Run(t.Context(), command+"all/blank.yaml").Expect(t, 1, "all/blank.yaml is empty")
}

const planTree = "plan clusters --replicas 2 --algorithm rendezvous-url --no-in-cluster -R -f "

func TestAGitOpsTree(t *testing.T) {
	clitest.Run(t.Context(), planTree+"testdata/gitops-tree").Expect(t, 0, "0 2 2 0 1 2 2 0",
		"warning: testdata/gitops-tree/overlay/more-replicas.yaml is passed over, in whole or in part: document 1: not a Kubernetes object",
		"warning: testdata/gitops-tree/overlay/values.yaml is passed over")
	clitest.Run(t.Context(), planTree+"testdata/gitops-tree/overlay/more-replicas.yaml").Expect(t, 1, "item 1: not a Kubernetes object")
}

func TestWhatADirectoryMayHold(t *testing.T) {
	const (
		label   = "metadata: {name: a, labels: {argocd.argoproj.io/secret-type: cluster}}\n"
		secret  = "kind: Secret\n" + label
		good    = secret + "stringData: {server: 'https://good'}\n"
		missing = "clusters may be missing here"
	)
	for name, test := range map[string]struct {
		text   string
		status int
		says   string
	}{
		"Argo CD's Helm values":    {"server: {replicas: 2}", 0, "not a Kubernetes object"},
		"values with a kind":       {"kind: {enabled: true}", 0, "document 1: line 1: expected a string"},
		"encrypted values":         {"kind: ENC[AES256_GCM,data:hunter2]", 0, "encrypted with sops"},
		"JSON with comments":       {"// hunter2\n{\"a\": 1,\n\"b\": 2}", 0, "document 1: not valid YAML or JSON"},
		"a list of words":          {`["hunter2"]`, 0, "not a Kubernetes object"},
		"not text":                 {"\x00\x01hunter2", 0, "document 1: not valid YAML or JSON"},
		"a template":               {"{{- if .Values.on }}\nkind: Service\n{{- end }}", 0, "seems to be a template"},
		"a template of an app":     {"kind: Application\nspec: {destination: {server: {{ .Values.url }} }}", 0, "seems to be a template"},
		"a template of a Secret":   {secret + "data: {server: '{{ .Values.url | b64enc }}'}", 0, missing},
		"a kustomization":          {"kind: Kustomization\napiVersion: kustomize.config.k8s.io/v1beta1", 0, "not a Kubernetes object"},
		"a generated Secret":       {"kind: Kustomization\nsecretGenerator: [{options: {labels: {argocd.argoproj.io/secret-type: cluster}}}]", 0, missing},
		"a Secret after values":    {"a: b\n---\n" + good, 0, "https://good"},
		"a Secret after a patch":   {"- {op: remove}\n- " + strings.ReplaceAll(good, "\n", "\n  "), 0, "https://good"},
		"a Secret that is broken":  {secret + "stringData: {config: 'hunter2", 1, "document 1: not valid YAML or JSON"},
		"a Secret not in base64":   {secret + "data: {config: hunter2!}", 1, "is not base64"},
		"a Secret with no kind":    {label, 1, `add "kind: Secret"`},
		"two Secrets run into one": {good + good, 1, "repeats the key"},
		"an encrypted Secret":      {"kind: ENC[AES256_GCM,data:hunter2]\n" + strings.Replace(label, "cluster", "'ENC[AES256_GCM,data:a]'", 1), 1, "decrypt it"},
		"a malformed app":          {"kind: Application\nspec: {destination: hunter2}", 1, "expected a mapping"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			if err := errors.Join(os.WriteFile(dir+"/file.yaml", []byte(test.text), 0o600), os.Symlink("gone", dir+"/link.yaml")); err != nil {
				t.Fatal(err)
			}
			o := clitest.Run(t.Context(), planTree, dir).Expect(t, test.status, []string{"file.yaml is passed over", "file.yaml: document"}[test.status], test.says)
			if strings.Contains(o.String(), "hunter2") || test.status == 0 && (!o.Matches(0, "link.yaml is passed over") || o.Matches(0, "Applications whose")) {
				t.Error(o)
			}
		})
	}

	for text, says := range map[string]string{
		strings.Replace(good, "Secret", "Secrets", 1):                              `Secrets "a" is not read`,
		"apiVersion: core/v1\n" + good:                                             `Secret "a" is not read`,
		"kind: Secret\nmetadata: {name: a}\nstringData: {server: a, config: '{}'}": `Secret "a" has a server and a config, and is passed over for lack of the label`,
	} {
		clitest.Pipe(t.Context(), text, planTree+"-").Expect(t, 0, says)
	}
}
