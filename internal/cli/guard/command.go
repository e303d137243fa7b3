// Package guard is the guard command. It prints the admission policy that keeps a StatefulSet's replicas
// equal to the count that its pods are told.
package guard

import (
	_ "embed"

	"github.com/spf13/cobra"

	"github.com/everyshard/everyshard/internal/cli/kube"
)

var (
	//go:embed policy.yaml
	policy []byte
	//go:embed binding.yaml
	binding []byte
)

// Command returns everyshard guard.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "guard",
		Short: "Print an admission policy that refuses scaling past a declared count",
		Long: `Print a ValidatingAdmissionPolicy and its binding, for Kubernetes 1.30 or later.

The policy refuses a change of replicas, by update or through /scale, that
contradicts a literal STATEFUL_REPLICA_COUNT or ARGOCD_CONTROLLER_REPLICAS.
Changing both together, and scaling to zero, are allowed.

It applies only to StatefulSets that have the label everyshard/guard=true and
that no other controller owns. Do not label one that an autoscaler drives.
This command contacts no cluster.

To pause the guard, remove the labels; to upgrade it, apply it again. If you delete
it and install it again, restart the API servers: kube-apiserver 1.34 would go on
judging by the StatefulSets as they were at the deletion.`,
		Example: `  everyshard guard | kubectl apply -f -
  kubectl label statefulset argocd-application-controller -n argocd everyshard/guard=true`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := kube.AddOfflineFlags(cmd)
	cmd.Flags().Lookup("output").Usage, cmd.Flags().Lookup("output").DefValue = "output format: yaml or json", "yaml"
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return flags.WriteManifests(cmd, kube.Manifests{policy, binding})
	}
	return cmd
}
