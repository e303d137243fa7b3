// Package disable is the disable command.
package disable

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/everyshard/everyshard/internal/cli/kube"
	"github.com/everyshard/everyshard/internal/cli/output"
	"github.com/everyshard/everyshard/internal/cli/setup"
	"github.com/everyshard/everyshard/internal/cli/workload"
)

// Command returns everyshard disable.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "disable [KIND/]NAME",
		Short: "Take back what enable did",
		Long: `Restore the variables that enable set, and delete its Role and RoleBinding.
Nothing else is touched, and the pods keep their image. KIND is statefulset or
deployment; a plain NAME means each of them that was enabled.

Pods with failover on reconcile nothing without RBAC permission for Leases. If
enable granted that, its Role is deleted only after the pods have restarted.`,
		Example: `  everyshard disable tekton-pipelines-controller -n tekton-pipelines

  # Before a rollback to an unpatched image, turn off failover alone
  everyshard disable tekton-pipelines-controller -n tekton-pipelines --failover`,
		Args: kube.OneWorkload,
	}
	flags := kube.AddFlags(cmd)
	cmd.ValidArgsFunction = flags.CompleteWorkload(workload.StatefulSet, workload.Deployment)
	options := setup.DisableOptions{Progress: func(message string) { cmd.PrintErrln(message) }}
	cmd.Flags().BoolVar(&options.DeclareCount, "declare-count", false, "take back only the variable with the replica count")
	cmd.Flags().BoolVar(&options.Failover, "failover", false, "take back only EVERYSHARD_FAILOVER")
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "write nothing, and print what would change")
	cmd.Flags().DurationVar(&options.Timeout, "timeout", 10*time.Minute, "how long to wait for pods to restart without failover")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		conn, ref, err := setup.Connect(flags, args[0])
		if err != nil {
			return err
		}
		result, err := setup.Disable(cmd.Context(), conn.Client, ref, options)
		if err != nil {
			return conn.Explain(err)
		}
		if options.DryRun {
			result.Notes = append(result.Notes, "this was a dry run, and nothing was written")
		}
		return output.Write(cmd.OutOrStdout(), flags.Format, result)
	}
	return cmd
}
