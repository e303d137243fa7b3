// Package images builds this module's programs, the probe above all, against each kind of knative.dev/pkg and controller-runtime.
package images

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/everyshard/everyshard/test/internal/rig"
	"github.com/everyshard/everyshard/test/internal/tether"
)

// The images of the probe.
const (
	Stock = "stock"
	// Patched has been through this checkout's `everyshard patch`.
	Patched = "patched"
	// Library calls everyshard's library from a main of its own, over stock.
	Library = "library"
	// Race is Patched, built with the race detector.
	Race = "race"
	// Released has been through the `everyshard patch` of releasedCommit.
	Released = "released"
	// Argo is a stand-in for Argo CD's application controller, round the code that is injected there.
	Argo = "argo"
	// ReleasedArgo is that stand-in as releasedCommit has it, with one app for each server.
	ReleasedArgo = "released-argo"
	// StockOperator is the probe on controller-runtime. Operator has been patched, and RaceOperator is that with the race detector.
	StockOperator = "stock-operator"
	Operator      = "operator"
	RaceOperator  = "race-operator"
)

const operatorModule = "test/internal/operatorprobe"

// IsOperator reports whether an image is of the probe on controller-runtime.
func IsOperator(image string) bool { return strings.HasSuffix(image, Operator) }

// releasedCommit is the last release, whose pods must be able to share a fleet with this checkout's.
const releasedCommit = "8a7be89281aaad9ebfac0ca7bbd05e9e74f6bd6d"

var errNoHistory = errors.New("the last release, commit " + releasedCommit + ", is not in this clone's history: run `git fetch --unshallow`")

// Builder makes each image once, when it is first needed. It is safe for concurrent use.
type Builder struct {
	checkout string
	scratch  *tether.Group
	builds   map[string]func() error
	// patched returns the go.mod with which this module builds against a patched knative.dev/pkg.
	patched func() (string, error)
	// unpacked puts the tree of releasedCommit in the folder "release".
	unpacked func() error
}

// NewBuilder returns a builder for the checkout that holds the working directory.
func NewBuilder(ctx context.Context) (_ *Builder, err error) {
	b := &Builder{builds: map[string]func() error{}}
	if b.checkout, err = rig.Checkout(ctx); err != nil {
		return nil, err
	}
	b.patched = sync.OnceValues(func() (string, error) { return b.patch(ctx, b.checkout) })
	b.unpacked = sync.OnceValue(func() error { return b.unpackRelease(ctx) })
	for _, image := range []string{Stock, Patched, Library, Race, Released, Argo, ReleasedArgo} {
		main := "test/internal/probe/sharedmain"
		switch image {
		case Library:
			main = "test/internal/probe/library"
		case Argo, ReleasedArgo:
			main = "test/internal/argoprobe"
		}
		b.builds[image] = sync.OnceValue(func() error { return b.Build(ctx, image, main, b.path(image)) })
	}
	patchedOperator := sync.OnceValues(func() (string, error) { return b.PatchedCopy(ctx, operatorModule) })
	for _, image := range []string{StockOperator, Operator, RaceOperator} {
		b.builds[image] = sync.OnceValue(func() (err error) {
			module := filepath.Join(b.checkout, operatorModule)
			if image != StockOperator {
				if module, err = patchedOperator(); err != nil {
					return err
				}
			}
			return rig.Build(ctx, module, b.path(image), fmt.Sprint("-race=", image == RaceOperator))
		})
	}
	b.scratch, err = tether.New("everyshard-images-")
	return b, err
}

// Close removes the images.
func (b *Builder) Close() error { return b.scratch.Close() }

func (b *Builder) path(name string) string { return filepath.Join(b.scratch.Dir(), name) }

// Paths maps each image to where its probe is, once Probe has built it.
func (b *Builder) Paths() map[string]string {
	paths := map[string]string{}
	for image := range b.builds {
		paths[image] = b.path(image)
	}
	return paths
}

// Probe returns the path of an image's probe. In a clone without the released commit it
// skips a test that needs that image; with $CI set, it fails it.
func (b *Builder) Probe(tb testing.TB, image string) string {
	tb.Helper()
	if err := b.builds[image](); errors.Is(err, errNoHistory) && os.Getenv("CI") == "" {
		tb.Skip(err)
	} else if err != nil {
		tb.Fatal(err)
	}
	return b.path(image)
}

// Build compiles the main package in a folder of the checkout, as the image's probe is compiled.
func (b *Builder) Build(ctx context.Context, image, main, binary string) (err error) {
	tree, modfile := b.checkout, ""
	switch image {
	case Patched, Race:
		modfile, err = b.patched()
	case Released:
		if err = b.unpacked(); err == nil {
			modfile, err = b.patch(ctx, b.path("release"))
		}
	case ReleasedArgo:
		tree, err = b.path("release"), b.unpacked()
	}
	if err != nil {
		return err
	}
	return rig.Build(ctx, filepath.Join(tree, main), binary, "-modfile="+modfile, fmt.Sprint("-race=", image == Race))
}

// PatchedCopy copies a module of the checkout, runs `everyshard patch` in the copy, and returns its folder.
func (b *Builder) PatchedCopy(ctx context.Context, module string) (string, error) {
	folder := b.path(filepath.Base(module) + "-module")
	if err := os.CopyFS(folder, os.DirFS(filepath.Join(b.checkout, module))); err != nil {
		return "", err
	}
	return folder, rig.Patch(ctx, b.checkout, folder)
}

// patch runs the `everyshard patch` of a source tree on a copy of this module's go.mod, whose path it returns.
func (b *Builder) patch(ctx context.Context, tree string) (string, error) {
	module, err := os.MkdirTemp(b.scratch.Dir(), "module-")
	if err != nil {
		return "", err
	}
	if _, err := rig.Command(ctx, b.checkout, "cp", "go.mod", "go.sum", module); err != nil {
		return "", err
	}
	if err := rig.Patch(ctx, tree, module); err != nil {
		return "", err
	}
	// The go command reads a relative path from the module's root, wherever the file is.
	_, err = rig.Command(ctx, module, "go", "mod", "edit", "-replace", "knative.dev/pkg="+filepath.Join(module, "third_party", "knative.dev", "pkg"))
	return filepath.Join(module, "go.mod"), err
}

func (b *Builder) unpackRelease(ctx context.Context) error {
	archive := b.path("release.tar")
	if _, err := rig.Command(ctx, b.checkout, "git", "archive", "--prefix=release/", "-o", archive, releasedCommit); err != nil {
		return errors.Join(errNoHistory, err)
	}
	_, err := rig.Command(ctx, b.scratch.Dir(), "tar", "-xf", archive)
	return err
}
