// Package cli is the everyshard command. Each subcommand has a package below this one.
package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/everyshard/everyshard/internal/cli/exit"
	"github.com/everyshard/everyshard/internal/cli/output"
)

// Run executes a command line, program name first, and returns its exit status.
func Run(ctx context.Context, argv []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRootCommand(argv[0])
	root.SetArgs(argv[1:])
	root.SetIn(stdin)
	root.SetOut(stdout)
	// Errors and warnings quote arguments, files and what the API server said.
	stderr = output.SafeLines(stderr)
	root.SetErr(stderr)

	status, message := exit.Describe(root.ExecuteContext(ctx))
	if message != "" {
		_, _ = fmt.Fprintln(stderr, "error:", message)
	}
	return status
}
