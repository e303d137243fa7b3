// Package cli is the everyshard command. Each subcommand has a package below this one.
package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/everyshard/everyshard/internal/cli/exit"
)

// Run executes a command line, program name first, and returns its exit status.
func Run(ctx context.Context, argv []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRootCommand(argv[0])
	root.SetArgs(argv[1:])
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)

	status, message := exit.Describe(root.ExecuteContext(ctx))
	if message != "" {
		_, _ = fmt.Fprintln(stderr, "error:", message)
	}
	return status
}
