package direct

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const (
	clusters = `clusters:
- {name: other, cluster: {server: "https://other.invalid"}}
- {name: ours, cluster: {server: "https://ours.invalid", certificate-authority: secret, tls-server-name: api, extensions: [{name: x, extension: {a: b}}]}}
`
	contexts = "current-context: now\ncontexts: [{name: now, context: {cluster: ours, user: me}}]\n"
)

// useKubeconfigs writes each file beside one called secret, and returns their paths.
func useKubeconfigs(t *testing.T, texts ...string) (paths []string) {
	for _, text := range texts {
		dir := t.TempDir()
		paths = append(paths, filepath.Join(dir, "config"))
		if err := errors.Join(os.WriteFile(filepath.Join(dir, "config"), []byte(text), 0o600), os.WriteFile(filepath.Join(dir, "secret"), nil, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("KUBECONFIG", strings.Join(append(paths, "", filepath.Join(t.TempDir(), "missing")), string(filepath.ListSeparator)))
	return paths
}

func TestKubeconfigIsReadAsClientGoReadsIt(t *testing.T) {
	for name, texts := range map[string][]string{
		"a token":         {clusters + contexts + "users: [{name: me, user: {token: abc}}]"},
		"files":           {clusters + contexts + "users: [{name: me, user: {tokenFile: secret, client-certificate: secret, client-key: secret}}]"},
		"data":            {clusters + contexts + "users: [{name: me, user: {client-certificate-data: YQ==, client-key-data: Yg==}}]"},
		"no user":         {clusters + contexts},
		"the first stays": {contexts, clusters, "current-context: later\nclusters: [{name: ours, cluster: {server: 'https://later.invalid'}}]\nusers: [{name: me, user: {tokenFile: secret}}]"},
	} {
		t.Run(name, func(t *testing.T) {
			rules := &clientcmd.ClientConfigLoadingRules{Precedence: useKubeconfigs(t, texts...)}
			want, wantErr := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{}).ClientConfig()
			got, err := restConfig()
			if err != nil || wantErr != nil {
				t.Fatal(err, wantErr)
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("(-client-go +ours):\n%s", diff)
			}
		})
	}
}

func TestUnusableKubeconfigIsRefusedWithoutItsCredentials(t *testing.T) {
	for text, want := range map[string]string{
		"":       "no current context",
		clusters: "no current context",
		clusters + contexts + "users: [{name: me, user: {exec: {command: hunter2}}}]": "credential plugin",
		"users: [{name: me, user: {token: *hunter2}}]":                                "not a valid kubeconfig",
	} {
		useKubeconfigs(t, text)
		if _, err := restConfig(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func TestThereIsNoDefaultServer(t *testing.T) {
	home := t.TempDir()
	if err := errors.Join(os.Mkdir(filepath.Join(home, ".kube"), 0o700), os.WriteFile(filepath.Join(home, ".kube", "config"), []byte(clusters+contexts), 0o600)); err != nil {
		t.Fatal(err)
	}
	t.Setenv("HOME", home)
	t.Setenv("KUBECONFIG", "")
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	if config, err := restConfig(); !errors.Is(err, rest.ErrNotInCluster) {
		t.Errorf("got %v and %v", config, err)
	}
}

func FuzzKubeconfig(f *testing.F) {
	f.Add(clusters + contexts + "users: [{name: me, user: {token: abc}}]")
	f.Fuzz(func(t *testing.T, text string) {
		var k kubeconfig
		if k.add([]byte(text), "dir") != nil {
			return
		}
		if config, err := k.current(); err == nil && config.Host == "" {
			t.Error("client-go would take this for localhost")
		}
	})
}
