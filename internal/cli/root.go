package cli

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
)

func newRootCommand(program string) *cobra.Command {
	root := &cobra.Command{
		Use:           "everyshard",
		Short:         "Give every key and every cluster of a sharded controller exactly one owner",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	if strings.HasPrefix(filepath.Base(program), "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl everyshard"}
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see '%s --help'", err, cmd.CommandPath())
	})

	plan := &cobra.Command{
		Use:   "plan",
		Short: "Show offline who would own what",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	plan.AddCommand(newPlanBucketsCommand(), newPlanClustersCommand())
	root.AddCommand(newPatchCommand(), newStatusCommand(), plan, newEnableCommand(), newDisableCommand(), newGuardCommand(), newVersionCommand())
	return root
}
