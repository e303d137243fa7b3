// Package kube connects commands to a cluster the way kubectl does.
package kube

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/client-go/kubernetes"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // kubeconfigs with an auth-provider, as kubectl accepts
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// requestTimeout makes a server that never answers a prompt error. kubectl waits for ever.
const requestTimeout = 10 * time.Second

// addConnectionFlags adds kubectl's connection flags to set. Help lists only the common ones.
func addConnectionFlags(set *pflag.FlagSet) *Flags {
	f := &Flags{rules: clientcmd.NewDefaultClientConfigLoadingRules()}
	set.StringVar(&f.rules.ExplicitPath, clientcmd.RecommendedConfigPathFlag, "", "path to the kubeconfig file")

	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	names.CurrentContext.Description = "kubeconfig context to use"
	names.ContextOverrideFlags.Namespace.Description = "namespace, instead of the context's"
	names.Timeout.Default = requestTimeout.String()
	names.Timeout.Description = "how long to wait for each answer of the server; 0 waits for ever"
	all := pflag.NewFlagSet("", pflag.ContinueOnError)
	clientcmd.BindOverrideFlags(&f.overrides, all, names)
	// Any timeout override makes clientcmd pass over a pod's own ServiceAccount,
	// so Connect applies the default.
	f.overrides.Timeout = ""
	all.VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = !slices.Contains([]string{clientcmd.FlagContext, clientcmd.FlagNamespace, clientcmd.FlagTimeout}, flag.Name)
	})
	set.AddFlagSet(all)
	return f
}

// Connection is a client and the namespace that the flags or the context name.
type Connection struct {
	Client    kubernetes.Interface
	Namespace string
	host      string
	date      atomic.Pointer[time.Time]
}

// Connect loads the kubeconfig. It sends no request.
func (f *Flags) Connect() (*Connection, error) {
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(f.rules, &f.overrides)
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured: pass --kubeconfig, set KUBECONFIG, or choose a context with --context")
	} else if err != nil {
		return nil, fmt.Errorf("loading the kubeconfig: %w", err)
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return nil, fmt.Errorf("loading the kubeconfig: %w", err)
	}
	if f.overrides.Timeout == "" {
		config.Timeout = requestTimeout
	}
	config.QPS, config.Burst = 50, 300 // kubectl's
	config.WarningHandler = rest.NewWarningWriter(f.cmd.ErrOrStderr(), rest.WarningWriterOptions{Deduplicate: true})
	config.UserAgent = "everyshard"
	conn := &Connection{Namespace: namespace, host: config.Host}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return serverClock{next, &conn.date} })
	if conn.Client, err = kubernetes.NewForConfig(config); err != nil {
		return nil, fmt.Errorf("using the kubeconfig: %w", err)
	}
	return conn, nil
}
