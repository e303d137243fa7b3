package planclusters

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/everyshard/everyshard/sharding"
)

const secretTypeLabel = "argocd.argoproj.io/secret-type"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func sample() string { return string(must(os.ReadFile("testdata/clusters.yaml"))) }

// secret returns a cluster Secret whose UID is its name, with more top-level lines.
func secret(name, rest string) string {
	return fmt.Sprintf("---\nkind: Secret\nmetadata: {name: %q, uid: %[1]q, labels: {%s: cluster}}\n%s\n", name, secretTypeLabel, rest)
}

func planOf(text string, algorithm sharding.Algorithm) (*Result, error) {
	var inventory Inventory
	if err := inventory.Read("clusters.yaml", strings.NewReader(text)); err != nil {
		return nil, err
	}
	return Make(&inventory, Layout{algorithm, 3}, nil)
}

func TestEveryFormGivesTheSamePlan(t *testing.T) {
	text := sample()
	var objects []string
	for document := range strings.SplitSeq(text, "---\n") {
		objects = append(objects, string(must(yaml.YAMLToJSON([]byte(document)))))
	}
	const ciphertext = "ENC[AES256_GCM,data:YQ==,iv:YQ==,tag:YQ==,type:str]"
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	want := must(planOf(text, sharding.ConsistentHashing))
	for form, variant := range map[string]string{
		"CRLF and BOM":          "\ufeff" + crlf,
		"UTF-16LE":              must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)),
		"UTF-16BE":              must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)),
		"empty documents":       "# comment\n---\n---\n" + text + "---\n",
		"kinds miscased":        strings.NewReplacer("kind: List", "kind: LIST", "kind: Secret", "kind: secret").Replace(text),
		"unquoted pin":          strings.Replace(text, `"7"`, "7", 1),
		"aliases":               strings.Replace(strings.ReplaceAll(text, "namespace: argocd", "<<: *ns"), "items:", "x: &ns {namespace: argocd}\nitems:", 1),
		"other kinds":           text + "---\nkind: AllowList\nmetadata: 1\n---\nkind: Application\napiVersion: app.k8s.io/v1beta1\n",
		"JSON List":             `{"kind":"List","note":"\ud83d\ude42\/","metadata":null,"items":[` + strings.Join(objects, ",\n\t") + "]}",
		"JSON, unquoted pin":    strings.Replace(strings.Join(objects, ""), `"7"`, "7", 1) + " null",
		"JSON, other kinds":     strings.Join(objects, "") + `{"kind":"X","items":1,"data":[],"spec":"","Kind":[]} {"kind":"ConfigMap","metadata":1} {"kind":"Secret","data":1}`,
		"encrypted credentials": strings.NewReplacer("'{\"bearerToken\":\"hunter2\"}'", ciphertext, "eyJiZWFyZXJUb2tlbiI6Imh1bnRlcjIifQ==", ciphertext, "password: hunter2", "name: "+ciphertext).Replace(text),
		"JSON array":            "[" + strings.Join(objects, ",") + "]",
		"JSON stream":           strings.Join(objects, "\n"),
		"JSON documents":        strings.Join(objects, "\n---\n"),
		"SecretList":            strings.ReplaceAll(strings.Replace(text, "kind: List", "kind: SecretList", 1), "  kind: Secret\n", ""),
	} {
		got, err := planOf(variant, sharding.ConsistentHashing)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", form, err, diff)
		}
	}
}

func TestMalformedInputIsLocatedAndNotQuoted(t *testing.T) {
	bomb := "a0: &a0 [hunter2]\n"
	for i := range 30 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%[2]d, *a%[2]d, *a%[2]d]\n", i+1, i)
	}
	wideBomb := "a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 300) + "]"
	for _, test := range []struct{ text, says string }{
		{"", " is empty"},
		{"# nothing\n---\n", " is empty"},
		{"kind: \uff2cist\nitems: [hunter2]", `: document 1: its "kind" has a character that is not ASCII`},
		{"hunter2", ": document 1: not a Kubernetes object"},
		{"token: hunter2", `: document 1: not a Kubernetes object: it has no "kind"`},
		{`{"kind": "List", "items": [{"token": "hunter2`, ": document 1: not valid YAML or JSON"},
		{secret("a", "") + secret("b", "stringData: {config: 'hunter2"), ": document 2: not valid YAML or JSON: line"},
		{secret("a", "stringData:\n  config: *hunter2"), ": document 1: not valid YAML or JSON: unknown anchor"},
		{secret("a", "data: {config: hunter2!}"), `: document 1: Secret "a": "data.config" is not base64`},
		{secret("a", "data: hunter2"), `: document 1: Secret "a": "data": line 4: expected a mapping`},
		{secret("a", "stringData: {config: {token: hunter2}}"), `"stringData.config": line 4: expected a string`},
		{secret("a", "stringData: {{hunter2}}"), `"stringData": line 4: expected a string; if this is a template`},
		{secret("a", "stringData: {!!int hunter2: a}"), `"stringData": a key, a tag or a merge is not plain YAML`},
		{secret("a", "data: \"hunter2\\n into []\""), `"data": line 4: expected a mapping`},
		{"kind: Application\nspec: {destination: hunter2}", `"spec": line 2: expected a mapping`},
		{`{"kind": "Application", "spec": {"destination": 7000007}}`, `"spec": destination must be a mapping`},
		{`{"kind": "Application", "spec": {"destination": {"server": ["hunter2"]}}}`, `"spec": destination.server must be a string`},
		{`{"kind": "List", "items": "hunter2"}`, `"items": it must be a list`},
		{`{"kind": "List", "kind": "hunter2"}`, `duplicate field "kind"`},
		{`[{"server": "https://u:hunter2@a", "name": "a", "config": {}}]`, "item 1: this looks like the output of argocd cluster list, which lacks the UIDs that place clusters: give what this prints: kubectl get"},
		{string(must(os.ReadFile("testdata/sops-stringdata.yaml"))), `Secret "east": "stringData.name": the value is encrypted with sops: decrypt it and pipe it in`},
		{secret("a", "data: {server: 'ENC[AES256_GCM,data:hunter2]'}"), "sops --decrypt FILE | everyshard plan clusters -f -"},
		{`{"kind": "ENC[AES256_GCM,data:hunter2]", "sops": {}}`, "encrypted with sops"},
		{secret("a", "kind: hunter2"), `: document 1: line 4 repeats the key of line 2`},
		{"kind: List\nitems: [{kind: Pod}, hunter2]", ": document 1: item 2: not a Kubernetes object"},
		{"kind: List\nitems: hunter2", `: document 1: "items": line 2: expected a list`},
		{strings.Repeat("[", 20) + strings.Repeat("]", 20), "nested more than"},
		{"&a [*a]", ": document 1: line 1: a YAML alias refers to a value that contains it"},
		{bomb, "YAML aliases expand beyond the limit of 256 MiB"},
		{wideBomb, "YAML aliases expand beyond the limit of 256 MiB"},
	} {
		_, err := planOf(test.text, sharding.Legacy)
		if err == nil || !strings.HasPrefix(err.Error(), "clusters.yaml") || !strings.Contains(err.Error(), test.says) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%.60q: got %v, want %q", test.text, err, test.says)
		}
	}
}

func TestSizeLimit(t *testing.T) {
	const limit = 1 << 20
	if _, err := readText(strings.NewReader(strings.Repeat(" ", limit)), limit); err != nil {
		t.Error(err)
	}
	if _, err := readText(strings.NewReader(strings.Repeat(" ", limit+1)), limit); err == nil || !strings.Contains(err.Error(), "limit of 1 MiB") {
		t.Errorf("got %v", err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(sample())
	f.Add(`{"kind":"SecretList","items":[{"metadata":{"labels":{"argocd.argoproj.io/secret-type":"cluster"}},"stringData":{"shard":1}}]}`)
	f.Add(`[{"kind":"ConfigMap","metadata":{"name":"argocd-cm"},"data":{"cluster.inClusterEnabled":false}},{"kind":"Application","spec":{"destination":{"name":"a"}}}] null`)
	f.Add("a: &a {kind: List, items: []}\n<<: *a")
	f.Fuzz(func(t *testing.T, text string) {
		result, err := planOf(text, sharding.RendezvousURL)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "clusters.yaml") {
				t.Errorf("the error does not name the file: %v", err)
			}
			return
		}
		placed := 0
		for _, shard := range result.Shards {
			placed += shard.Clusters
		}
		if _, err := json.Marshal(result); err != nil || placed != len(result.Clusters) {
			t.Errorf("%d of %d clusters are placed; %v", placed, len(result.Clusters), err)
		}
	})
}

// FuzzCredentialsAreNotQuoted puts a password wherever the input has a "§", inside a Secret's config.
func FuzzCredentialsAreNotQuoted(f *testing.F) {
	for _, config := range []string{"§", "*§", "!!int §", "!§ [a]", "{§: a, §: b}", "{<<: §}", "'§", `'{"password": §}'`, `'{"execProviderConfig": {"env": {"§": 1}}}'`, "|§", "&§ [*§]"} {
		f.Add(config)
	}
	f.Fuzz(func(t *testing.T, config string) {
		// A line break could end the config, and what follows it is no credential.
		if strings.ContainsAny(config, "\r\n\u0085\u2028\u2029") {
			t.Skip()
		}
		result, err := planOf(secret("a", "stringData:\n  server: a\n  config: "+strings.ReplaceAll(config, "§", "hunter2")), sharding.Legacy)
		if shown := fmt.Sprint(result, err); strings.Contains(shown, "hunter") {
			t.Error(shown)
		}
	})
}
