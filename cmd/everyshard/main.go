// Command everyshard patches sharded Kubernetes controllers and shows who owns what.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/everyshard/everyshard/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	status := cli.Run(ctx, os.Args, os.Stdin, os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}
