// Demo runs the example controller with 8 buckets on 4 replicas on a real control plane, unpatched
// and patched, as a StatefulSet and as a Deployment, and prints who reconciled how many keys.
// Run it from a checkout.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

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
	log   *log.Logger
	start time.Time
}

func (p progress) step(format string, args ...any) {
	p.log.Printf("[%3.0fs] %s", time.Since(p.start).Seconds(), fmt.Sprintf(format, args...))
}

func demo(ctx context.Context, stdout, stderr io.Writer) (err error) {
	show := progress{log.New(stderr, "", 0), time.Now()}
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

	var outcomes [len(variants)]owners
	fleets, ctx := errgroup.WithContext(ctx)
	for i, v := range variants {
		fleets.Go(func() (err error) {
			outcomes[i], err = v.run(ctx, show, plane, images)
			return err
		})
	}
	if err := fleets.Wait(); err != nil {
		return err
	}
	if err := printTable(stdout, outcomes); err != nil {
		return err
	}
	for i, v := range variants {
		if v.image == "patched" && (len(outcomes[i]) < keys || outcomes[i].count(several) > 0) {
			return fmt.Errorf("the %s did not give every ConfigMap exactly one pod", v)
		}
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
