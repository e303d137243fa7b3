package kube

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/everyshard/everyshard/internal/cli/output"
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
		"context":   func(*cobra.Command) ([]string, error) { return f.Contexts() },
		"namespace": f.namespaces,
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

// ConnectTo connects, and names the StatefulSet that arg stands for.
func (f *Flags) ConnectTo(arg string) (*Connection, types.NamespacedName, error) {
	name, err := StatefulSetName(arg)
	if err != nil {
		return nil, types.NamespacedName{}, err
	}
	conn, err := f.Connect()
	if err != nil {
		return nil, types.NamespacedName{}, err
	}
	return conn, types.NamespacedName{Namespace: conn.Namespace, Name: name}, nil
}

// WriteManifests prints objects for kubectl apply: as YAML unless JSON was asked for.
func (f *Flags) WriteManifests(cmd *cobra.Command, manifests Manifests) error {
	if f.Format == output.JSON {
		return manifests.WriteJSON(cmd.OutOrStdout())
	}
	return manifests.WriteYAML(cmd.OutOrStdout())
}

// OneStatefulSet checks the arguments of a command that takes exactly one StatefulSet.
func OneStatefulSet(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("name one StatefulSet, not %d; see '%s --help'", len(args), cmd.CommandPath())
	}
	return nil
}

// CompleteStatefulSet completes the name of a StatefulSet.
func (f *Flags) CompleteStatefulSet(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return completeFrom(f.statefulSets)(cmd, args, prefix)
}

// CompleteWorkload completes the name of a StatefulSet or a Deployment.
func (f *Flags) CompleteWorkload(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	names, directive := f.CompleteStatefulSet(cmd, args, prefix)
	if len(args) == 0 {
		more, _ := completeFrom(f.deployments)(cmd, args, prefix)
		names = append(names, more...)
	}
	return slices.Compact(slices.Sorted(slices.Values(names))), directive
}

func (f *Flags) deployments(cmd *cobra.Command) ([]string, error) {
	conn, err := f.Connect()
	if err != nil {
		return nil, err
	}
	return objectNames(conn.Client.AppsV1().Deployments(conn.Namespace).List(cmd.Context(), metav1.ListOptions{}))
}

func (f *Flags) statefulSets(cmd *cobra.Command) ([]string, error) {
	conn, err := f.Connect()
	if err != nil {
		return nil, err
	}
	return objectNames(conn.Client.AppsV1().StatefulSets(conn.Namespace).List(cmd.Context(), metav1.ListOptions{}))
}

func (f *Flags) namespaces(cmd *cobra.Command) ([]string, error) {
	conn, err := f.Connect()
	if err != nil {
		return nil, err
	}
	return objectNames(conn.Client.CoreV1().Namespaces().List(cmd.Context(), metav1.ListOptions{}))
}

func objectNames(list runtime.Object, err error) ([]string, error) {
	if err != nil {
		return nil, err
	}
	var names []string
	err = meta.EachListItem(list, func(item runtime.Object) error {
		names = append(names, item.(metav1.Object).GetName())
		return nil
	})
	return names, err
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
