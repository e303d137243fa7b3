package direct

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"
)

// restConfig finds the API server through KUBECONFIG if that is set, and otherwise as a pod does. It never
// tries a home directory or localhost, where a program's tests would find a cluster that is not theirs.
func restConfig() (*rest.Config, error) {
	paths := os.Getenv("KUBECONFIG")
	if paths == "" {
		return rest.InClusterConfig()
	}
	var merged kubeconfig
	for _, path := range filepath.SplitList(paths) {
		data, err := os.ReadFile(path)
		if err == nil {
			err = merged.add(data, filepath.Dir(path))
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("KUBECONFIG names %q: %w", path, err)
		}
	}
	config, err := merged.current()
	if err != nil {
		return nil, fmt.Errorf("KUBECONFIG=%q %w", paths, err)
	}
	return config, nil
}

// kubeconfig is as much of that format as a token or a certificate needs. Package clientcmd would read it all,
// but Knative's leaderelection does not depend on that package, so a program's vendor folder may lack it.
type kubeconfig struct {
	CurrentContext string  `json:"current-context"`
	Contexts       []entry `json:"contexts"`
	Clusters       []entry `json:"clusters"`
	Users          []entry `json:"users"`
}

// entry is an item of any of the three lists, and has the one part that belongs there.
type entry struct {
	Name    string `json:"name"`
	Context struct {
		Cluster string `json:"cluster"`
		User    string `json:"user"`
	} `json:"context"`
	Cluster struct {
		Server     string `json:"server"`
		ServerName string `json:"tls-server-name"`
		Insecure   bool   `json:"insecure-skip-tls-verify"`
		CAFile     string `json:"certificate-authority"`
		CAData     []byte `json:"certificate-authority-data"`
		Proxy      string `json:"proxy-url"`
	} `json:"cluster"`
	User struct {
		Token     string    `json:"token"`
		TokenFile string    `json:"tokenFile"`
		CertFile  string    `json:"client-certificate"`
		CertData  []byte    `json:"client-certificate-data"`
		KeyFile   string    `json:"client-key"`
		KeyData   []byte    `json:"client-key-data"`
		As        string    `json:"as"`
		Exec      *struct{} `json:"exec"`
		Provider  *struct{} `json:"auth-provider"`
	} `json:"user"`
	// dir is the folder of the entry's file, to which its paths are relative.
	dir string
}

// add merges a file in. What an earlier file has defined stays.
func (k *kubeconfig) add(data []byte, dir string) error {
	var file kubeconfig
	if yaml.Unmarshal(data, &file) != nil {
		// The parser's error may quote a credential.
		return errors.New("it is not a valid kubeconfig")
	}
	for _, list := range [][]entry{file.Clusters, file.Users} {
		for i := range list {
			list[i].dir = dir
		}
	}
	*k = kubeconfig{cmp.Or(k.CurrentContext, file.CurrentContext), append(k.Contexts, file.Contexts...), append(k.Clusters, file.Clusters...), append(k.Users, file.Users...)}
	return nil
}

func (k *kubeconfig) current() (*rest.Config, error) {
	context := named(k.Contexts, k.CurrentContext).Context
	c, u := named(k.Clusters, context.Cluster), named(k.Users, context.User)
	switch {
	case c.Cluster.Server == "":
		return nil, errors.New("has no current context with a server")
	case c.Cluster.Proxy != "" || u.User.As != "" || u.User.Exec != nil || u.User.Provider != nil:
		return nil, errors.New("uses a proxy, impersonation or a credential plugin, and only a plain token or certificate will do")
	}
	return &rest.Config{
		Host: c.Cluster.Server, BearerToken: u.User.Token, BearerTokenFile: u.resolve(u.User.TokenFile),
		TLSClientConfig: rest.TLSClientConfig{
			ServerName: c.Cluster.ServerName, Insecure: c.Cluster.Insecure, CAFile: c.resolve(c.Cluster.CAFile), CAData: c.Cluster.CAData,
			CertFile: u.resolve(u.User.CertFile), CertData: u.User.CertData, KeyFile: u.resolve(u.User.KeyFile), KeyData: u.User.KeyData,
		},
	}, nil
}

// named returns the first entry with that name, or an empty one.
func named(entries []entry, name string) entry {
	if i := slices.IndexFunc(entries, func(e entry) bool { return e.Name == name }); i >= 0 {
		return entries[i]
	}
	return entry{}
}

func (e entry) resolve(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(e.dir, path)
}
