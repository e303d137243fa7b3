// Package version is the version command.
package version

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/everyshard/everyshard"
)

// Command returns everyshard version.
func Command() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version, which is also that of the code that patch adds",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "everyshard %s (%s %s/%s)\n", everyshard.Version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
			return err
		},
	}
}
