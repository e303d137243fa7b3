package kube

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/everyshard/everyshard/internal/cli/output"
	"github.com/everyshard/everyshard/internal/cli/words"
	"github.com/everyshard/everyshard/internal/cli/workload"
)

// Flags are the flags that the operator's commands share with kubectl.
type Flags struct {
	cmd       *cobra.Command
	rules     *clientcmd.ClientConfigLoadingRules
	overrides clientcmd.ConfigOverrides
	// Format is the value of -o.
	Format output.Format
}

// AddFlags adds the connection flags and -o, with their completions.
func AddFlags(cmd *cobra.Command) *Flags {
	f := addConnectionFlags(cmd.Flags())
	f.cmd = cmd
	output.AddFlag(cmd.Flags(), &f.Format)
	for name, list := range map[string]func(*cobra.Command) ([]string, error){
		"output":    func(*cobra.Command) ([]string, error) { return []string{"table", "json", "yaml"}, nil },
		"context":   f.contexts,
		"namespace": f.names("Namespace"),
	} {
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, completeFrom(list)))
	}
	return f
}

// AddOfflineFlags is for commands that contact no cluster. They accept
// the connection flags, so that one alias or script serves every command.
func AddOfflineFlags(cmd *cobra.Command) *Flags {
	f := AddFlags(cmd)
	for _, name := range []string{"kubeconfig", "context", "namespace", "request-timeout"} {
		cmd.Flags().Lookup(name).Hidden = true
	}
	return f
}

// WriteManifests prints objects for kubectl apply: as YAML unless JSON was asked for.
func (f *Flags) WriteManifests(cmd *cobra.Command, manifests Manifests) error {
	if f.Format == output.JSON {
		return manifests.writeJSON(cmd.OutOrStdout())
	}
	_, err := cmd.OutOrStdout().Write(bytes.Join(manifests, []byte("---\n")))
	return err
}

// OneWorkload checks the arguments of a command that takes exactly one workload.
func OneWorkload(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("name one StatefulSet or Deployment, not %d; see '%s --help'", len(args), cmd.CommandPath())
	}
	return nil
}

// CompleteWorkload completes a command's one argument with the names of workloads of the given kinds.
func (f *Flags) CompleteWorkload(kinds ...workload.Kind) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) (names []string, _ cobra.ShellCompDirective) {
		for _, kind := range kinds {
			if len(args) == 0 {
				more, _ := completeFrom(f.names(kind))(cmd, args, prefix)
				names = append(names, more...)
			}
		}
		return words.Distinct(names), cobra.ShellCompDirectiveNoFileComp
	}
}

func (f *Flags) contexts(*cobra.Command) ([]string, error) {
	config, err := f.rules.Load()
	if err != nil {
		return nil, err
	}
	return slices.Sorted(maps.Keys(config.Contexts)), nil
}

// names lists the namespaces, or a kind of workload in the present one.
func (f *Flags) names(kind workload.Kind) func(*cobra.Command) ([]string, error) {
	return func(cmd *cobra.Command) (names []string, err error) {
		conn, err := f.Connect()
		if err != nil {
			return nil, err
		}
		var list runtime.Object
		switch ctx, all := cmd.Context(), (metav1.ListOptions{}); kind {
		case workload.StatefulSet:
			list, err = conn.Client.AppsV1().StatefulSets(conn.Namespace).List(ctx, all)
		case workload.Deployment:
			list, err = conn.Client.AppsV1().Deployments(conn.Namespace).List(ctx, all)
		default:
			list, err = conn.Client.CoreV1().Namespaces().List(ctx, all)
		}
		if err == nil {
			err = meta.EachListItem(list, func(item runtime.Object) error {
				names = append(names, item.(metav1.Object).GetName())
				return nil
			})
		}
		return names, err
	}
}

func completeFrom(list func(*cobra.Command) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		names, err := list(cmd)
		if err != nil {
			cobra.CompDebugln(err.Error(), false)
		}
		return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) || output.Safe(name) != name }), cobra.ShellCompDirectiveNoFileComp
	}
}

// WorkloadName returns the kind and the name in an argument such as "web" or "deployment.apps/web".
func WorkloadName(arg string) (workload.Kind, string, error) {
	kind, name := workload.EitherKind, arg
	if word, rest, ok := strings.Cut(arg, "/"); ok {
		switch strings.TrimSuffix(strings.ToLower(word), ".apps") {
		case "sts", "statefulset", "statefulsets":
			kind, name = workload.StatefulSet, rest
		case "deploy", "deployment", "deployments":
			kind, name = workload.Deployment, rest
		}
	}
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", "", fmt.Errorf("%q is not the name of a StatefulSet or a Deployment: give NAME, statefulset/NAME or deployment/NAME, and the namespace with -n", arg)
	}
	return kind, name, nil
}
