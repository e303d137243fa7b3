// Command everyshard patches sharded Kubernetes controllers and shows who owns what.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/everyshard/everyshard/internal/exit"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	status := run(ctx, os.Args, os.Stdin, os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}

// run executes a command line, program name first, and returns its exit status.
func run(ctx context.Context, argv []string, stdin io.Reader, stdout, stderr io.Writer) int {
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
