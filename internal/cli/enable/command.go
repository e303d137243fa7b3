// Package enable is the enable command.
package enable

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/everyshard/everyshard/internal/cli/kube"
	"github.com/everyshard/everyshard/internal/cli/output"
	"github.com/everyshard/everyshard/internal/cli/setup"
	"github.com/everyshard/everyshard/internal/cli/workload"
)

// Command returns everyshard enable.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "enable [KIND/]NAME",
		Short: "Give a StatefulSet's or a Deployment's pods their permissions and variables",
		Long: `Give the pods RBAC permission to use Leases if they lack that, and a StatefulSet's
to watch it. Its patched pods then follow a scale-down at once, not five minutes
later. Run it before you roll out a patched image: unpatched pods are not affected.
The permissions restart nothing; setting a variable starts a rollout.

KIND is statefulset or deployment. Where both have the NAME, it means the
StatefulSet, unless only the Deployment has replicas.

A second run writes nothing. If another controller owns the workload, the
variables are printed instead of set. With --dry-run the workload comes as a patch
of the variables, for a kustomization. Run --declare-count again after scaling.

You need to patch the workload, to manage Roles and RoleBindings, to create
LocalSubjectAccessReviews, and what you grant. A namespace's admin role has it all.`,
		Example: `  # Grant the permissions
  everyshard enable tekton-pipelines-controller -n tekton-pipelines
  everyshard enable deployment/argocd-application-controller -n argocd

  # Once every pod is patched, let the others take over a dead pod's bucket
  everyshard enable tekton-pipelines-controller -n tekton-pipelines --failover

  # Print manifests to keep in git
  everyshard enable tekton-pipelines-controller -n tekton-pipelines --declare-count --dry-run`,
		Args: kube.OneWorkload,
	}
	flags := kube.AddFlags(cmd)
	cmd.ValidArgsFunction = flags.CompleteWorkload(workload.StatefulSet, workload.Deployment)
	options := setup.Options{Progress: func(message string) { cmd.PrintErrln(message) }}
	cmd.Flags().BoolVar(&options.DeclareCount, "declare-count", false, "set STATEFUL_REPLICA_COUNT, or Argo CD's ARGOCD_CONTROLLER_REPLICAS, to a StatefulSet's number of replicas")
	cmd.Flags().BoolVar(&options.Failover, "failover", false, "set EVERYSHARD_FAILOVER; refused unless every pod is running and patched")
	cmd.Flags().StringVarP(&options.Container, "container", "c", "", "container to set variables in (default: those in StatefulSet mode, or Argo CD's controller)")
	dryRun := cmd.Flags().Bool("dry-run", false, "write nothing, and print the manifests")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if options.Container != "" && !options.DeclareCount && !options.Failover {
			return errors.New("--container says where to set variables: add --declare-count or --failover")
		}
		conn, ref, err := setup.Connect(flags, args[0])
		if err != nil {
			return err
		}
		if !*dryRun {
			result, err := setup.Enable(cmd.Context(), conn.Client, ref, options)
			if err != nil {
				return conn.Explain(err)
			}
			return output.Write(cmd.OutOrStdout(), flags.Format, result)
		}
		manifests, result, err := setup.Manifests(cmd.Context(), conn.Client, ref, options)
		if err != nil {
			return conn.Explain(err)
		}
		return errors.Join(flags.WriteManifests(cmd, manifests), output.Write(cmd.ErrOrStderr(), output.Text, result))
	}
	return cmd
}
