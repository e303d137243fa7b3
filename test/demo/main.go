// Demo runs the example controller with 8 buckets on 4 replicas on a real control plane, first
// unpatched and then patched, and prints who reconciled how many keys. Run it from a checkout.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/everyshard/everyshard/test/conformance/controlplane"
	"github.com/everyshard/everyshard/test/internal/rig"
	"github.com/everyshard/everyshard/test/internal/tether"
)

const (
	buckets  = 8
	replicas = 4
	keys     = 200
)

var workload = rig.Workload{
	Name: "checksum", Buckets: buckets, Replicas: replicas,
	Env: map[string]string{"KUBE_API_QPS": "100", "KUBE_API_BURST": "100"},
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := demo(ctx, os.Stdout, os.Stderr)
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

// progress prints steps with the time since the start.
type progress struct {
	w     io.Writer
	start time.Time
}

func (p progress) step(format string, args ...any) {
	fmt.Fprintf(p.w, "[%3.0fs] %s\n", time.Since(p.start).Seconds(), fmt.Sprintf(format, args...))
}

func demo(ctx context.Context, stdout, stderr io.Writer) (err error) {
	show := progress{stderr, time.Now()}
	scratch, err := tether.New("everyshard-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, scratch.Close()) }()
	images, err := buildImages(ctx, show, scratch.Dir())
	if err != nil {
		return err
	}

	show.step("Starting a Kubernetes control plane on this machine")
	plane, err := controlplane.Start(ctx, controlplane.Options{Progress: stderr})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, plane.Stop()) }()

	unpatched, err := runFleet(ctx, show, plane, "unpatched", images)
	if err != nil {
		return err
	}
	patched, err := runFleet(ctx, show, plane, "patched", images)
	if err != nil {
		return err
	}
	if err := printTable(stdout, unpatched, patched); err != nil {
		return err
	}
	if len(patched) < keys || patched.count(several) > 0 {
		return errors.New("the patched controller did not give every ConfigMap exactly one pod")
	}
	return nil
}

// buildImages builds a copy of the example twice, with `everyshard patch` as the only step between.
func buildImages(ctx context.Context, show progress, dir string) (map[string]string, error) {
	checkout, err := rig.Checkout(ctx)
	if err != nil {
		return nil, err
	}
	module := filepath.Join(dir, "checksum")
	if err := os.CopyFS(module, os.DirFS(filepath.Join(checkout, "examples", "checksum"))); err != nil {
		return nil, err
	}
	images := map[string]string{"unpatched": filepath.Join(dir, "unpatched"), "patched": filepath.Join(dir, "patched")}
	show.step("Building examples/checksum, a small Knative controller (a first build of Kubernetes's libraries takes a few minutes)")
	if err := rig.Build(ctx, module, images["unpatched"]); err != nil {
		return nil, err
	}
	show.step("Running `everyshard patch` on a copy of it, and building that")
	if err := rig.Patch(ctx, checkout, module); err != nil {
		return nil, err
	}
	return images, rig.Build(ctx, module, images["patched"])
}
