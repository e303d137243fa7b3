package planbuckets

import (
	"github.com/spf13/cobra"

	"github.com/everyshard/everyshard/internal/cli/kube"
	"github.com/everyshard/everyshard/internal/cli/output"
)

// Command returns everyshard plan buckets.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "buckets --buckets B --replicas R [--from-replicas N]",
		Short: "Show which pod would own each bucket",
		Long: `Show which pod of a patched Knative controller would own each bucket, what unpatched
pods would leave without an owner, and what scaling would move. A bucket is a share
of the controller's keys. No cluster is contacted.`,
		Example: `  everyshard plan buckets --buckets 8 --replicas 4

  # What moves when a fourth replica is added?
  everyshard plan buckets --buckets 10 --replicas 4 --from-replicas 3`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := kube.AddOfflineFlags(cmd)
	buckets := cmd.Flags().Int("buckets", 0, "the buckets setting of the leader-election ConfigMap")
	replicas := cmd.Flags().Int("replicas", 0, "the StatefulSet's replicas")
	from := cmd.Flags().Int("from-replicas", 0, "also show what moves when scaling from this count")
	cobra.CheckErr(cmd.MarkFlagRequired("buckets"))
	cobra.CheckErr(cmd.MarkFlagRequired("replicas"))

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !cmd.Flags().Changed("from-replicas") {
			from = nil
		}
		result, err := New(*buckets, *replicas, from)
		if err != nil {
			return err
		}
		return output.Write(cmd.OutOrStdout(), flags.Format, result)
	}
	return cmd
}
