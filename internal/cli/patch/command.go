// Package patch is the patch command.
package patch

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/everyshard/everyshard/internal/cli/output"
	"github.com/everyshard/everyshard/internal/patch"
)

// Command returns everyshard patch.
func Command() *cobra.Command {
	var check, undo, diff bool
	var modules []string
	cmd := &cobra.Command{
		Use:   "patch [DIR]",
		Short: "Patch a module's knative.dev/pkg or controller-runtime, or a checkout of Argo CD",
		Long: `Patch the Go module in DIR, by default the current directory.

In a module that requires knative.dev/pkg or sigs.k8s.io/controller-runtime, this
copies the pinned version under third_party, patches the copy, writes a replace
directive and keeps vendor/ in step. No requirement is added or raised. Run it again
after changing the pin. Where go-licenses keeps third_party, the copy goes under
third_party_everyshard. A checkout of either, or of Argo CD, is patched in place.
In a checkout of tektoncd/pipeline, the resolvers are patched as well.

Where both are required, it patches those whose elections the programs import. A
module that is patched already gets the other one only through --module.

Notes on standard error say what is left for you to check and to do.

A refusal, a failure or an interrupt leaves your files as they were. If --undo is
killed, run it again. Neither --check nor --diff needs the network.`,
		Example: `  everyshard patch && go build ./...
  everyshard patch --check
  everyshard patch --diff > hack/patches/everyshard.patch`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := "."
			if len(args) > 0 {
				dir = args[0]
			}
			var operation patch.Operation = patch.Apply
			switch {
			case diff:
				operation = patch.Diff
			case check:
				operation = patch.Check
			case undo:
				operation = patch.Undo
			}
			report, err := operation(cmd.Context(), dir, modules...)
			if err != nil {
				return err
			}
			if diff {
				_, err = io.WriteString(cmd.OutOrStdout(), report.Diff)
			} else {
				_, err = fmt.Fprintln(output.SafeLines(cmd.OutOrStdout()), report.Summary)
			}
			for _, note := range report.Notes {
				cmd.PrintErrln("note:", note)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&check, "check", false, "write nothing; exit 1 if the patch is missing, stale, edited or not in effect")
	cmd.Flags().BoolVar(&undo, "undo", false, "take the patch out, and remove only what everyshard wrote")
	cmd.Flags().BoolVar(&diff, "diff", false, "write nothing; print the patch to vendor/, or to an upstream checkout, for git apply")
	cmd.Flags().StringSliceVar(&modules, "module", nil, "work on this dependency and no other: knative.dev/pkg or sigs.k8s.io/controller-runtime; may be repeated")
	cmd.MarkFlagsMutuallyExclusive("check", "undo", "diff")
	return cmd
}
