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
		Use:   "everyshard",
		Short: "Give every key and every cluster of a sharded controller exactly one owner",
		Long: `Give every key and every cluster of a sharded controller exactly one owner.

The commands find a cluster as kubectl does, and take its connection flags, such as
--as and --server. Except for status, they exit with 1 on any error or refusal.

Linked as kubectl-everyshard, this is a kubectl plugin.`,
		Example: `  # Completion; zsh, fish and powershell work too
  source <(everyshard completion bash)

  # As a kubectl plugin, with completion
  cd "$(dirname "$(command -v everyshard)")"
  ln -s everyshard kubectl-everyshard
  printf '#!/bin/sh\nexec kubectl-everyshard __complete "$@"\n' > kubectl_complete-everyshard
  chmod +x kubectl_complete-everyshard`,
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
