package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/everyshard/everyshard/internal/cli/kube"
	"github.com/everyshard/everyshard/internal/cli/output"
)

// kubectlFlags are the flags that the operator's commands share with kubectl.
type kubectlFlags struct {
	*kube.Flags
	format output.Format
}

// addKubectlFlags adds the connection flags and -o, with their completions.
func addKubectlFlags(cmd *cobra.Command) *kubectlFlags {
	f := &kubectlFlags{Flags: kube.AddFlags(cmd.Flags())}
	output.AddFlag(cmd.Flags(), &f.format)
	for name, list := range map[string]func(*cobra.Command) ([]string, error){
		"output":    func(*cobra.Command) ([]string, error) { return []string{"table", "json", "yaml"}, nil },
		"context":   func(*cobra.Command) ([]string, error) { return f.Contexts() },
		"namespace": f.namespaces,
	} {
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, completeFrom(list)))
	}
	return f
}

// addOfflineKubectlFlags is for commands that contact no cluster. They accept
// the connection flags, so that one alias or script serves every command.
func addOfflineKubectlFlags(cmd *cobra.Command) *kubectlFlags {
	f := addKubectlFlags(cmd)
	for _, name := range []string{"kubeconfig", "context", "namespace", "request-timeout"} {
		cmd.Flags().Lookup(name).Hidden = true
	}
	return f
}

// connectTo connects, and names the StatefulSet that arg stands for.
func (f *kubectlFlags) connectTo(arg string) (*kube.Connection, types.NamespacedName, error) {
	name, err := kube.StatefulSetName(arg)
	if err != nil {
		return nil, types.NamespacedName{}, err
	}
	conn, err := f.Connect()
	if err != nil {
		return nil, types.NamespacedName{}, err
	}
	return conn, types.NamespacedName{Namespace: conn.Namespace, Name: name}, nil
}

// writeManifests prints objects for kubectl apply: as YAML unless JSON was asked for.
func (f *kubectlFlags) writeManifests(cmd *cobra.Command, manifests kube.Manifests) error {
	if f.format == output.JSON {
		return manifests.WriteJSON(cmd.OutOrStdout())
	}
	return manifests.WriteYAML(cmd.OutOrStdout())
}

// oneStatefulSet checks the arguments of a command that takes exactly one StatefulSet.
func oneStatefulSet(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("name one StatefulSet, not %d; see '%s --help'", len(args), cmd.CommandPath())
	}
	return nil
}

func (f *kubectlFlags) completeStatefulSet(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return completeFrom(f.statefulSets)(cmd, args, prefix)
}

func (f *kubectlFlags) statefulSets(cmd *cobra.Command) ([]string, error) {
	conn, err := f.Connect()
	if err != nil {
		return nil, err
	}
	return objectNames(conn.Client.AppsV1().StatefulSets(conn.Namespace).List(cmd.Context(), metav1.ListOptions{}))
}

func (f *kubectlFlags) namespaces(cmd *cobra.Command) ([]string, error) {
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
		return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) }), cobra.ShellCompDirectiveNoFileComp
	}
}
