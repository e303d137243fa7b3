package cli

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/everyshard/everyshard/internal/cli/disable"
	"github.com/everyshard/everyshard/internal/cli/enable"
	"github.com/everyshard/everyshard/internal/cli/guard"
	"github.com/everyshard/everyshard/internal/cli/patch"
	"github.com/everyshard/everyshard/internal/cli/planbuckets"
	"github.com/everyshard/everyshard/internal/cli/planclusters"
	"github.com/everyshard/everyshard/internal/cli/status"
	"github.com/everyshard/everyshard/internal/cli/version"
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
	plan.AddCommand(planbuckets.Command(), planclusters.Command())
	root.AddCommand(patch.Command(), status.Command(), plan, enable.Command(), disable.Command(), guard.Command(), version.Command())
	return root
}
