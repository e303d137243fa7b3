package controlplane

import (
	"context"
	"errors"
	"os"
	"sync"
	"testing"
)

// ForTest starts a control plane that stops when the test ends. It skips the test under -short,
// and when the servers cannot be had; with $CI set, that last is a failure.
func ForTest(tb testing.TB, opts Options) *ControlPlane {
	tb.Helper()
	shared := &Shared{Options: opts}
	tb.Cleanup(func() {
		if err := shared.Stop(); err != nil {
			tb.Error("stopping the control plane:", err)
		}
	})
	return shared.Get(tb)
}

// Shared is one control plane for the tests of a package, started by the first that asks for it.
// The zero value is ready to use.
type Shared struct {
	// Options must be set before the first Get. Progress defaults to standard error.
	Options Options

	once  sync.Once
	plane *ControlPlane
	err   error
}

// Get returns the control plane, or skips or fails the test as ForTest does.
func (s *Shared) Get(tb testing.TB) *ControlPlane {
	tb.Helper()
	if testing.Short() {
		tb.Skip("needs a control plane, which -short leaves out")
	}
	s.once.Do(func() {
		opts := s.Options
		if opts.Progress == nil {
			opts.Progress = os.Stderr
		}
		s.plane, s.err = Start(context.Background(), opts)
	})
	if errors.Is(s.err, ErrUnavailable) {
		skipOutsideCI(tb, s.err.Error())
	} else if s.err != nil {
		tb.Fatal("starting the control plane:", s.err)
	}
	return s.plane
}

// Stop stops the control plane, if one was started. Call it from TestMain, after the tests.
func (s *Shared) Stop() error {
	if s.plane == nil {
		return nil
	}
	return s.plane.Stop()
}

// RequireControllerManager skips the test if there is no controller manager; with $CI set, it fails it.
func (c *ControlPlane) RequireControllerManager(tb testing.TB) {
	tb.Helper()
	if !c.HasControllerManager() {
		skipOutsideCI(tb, withoutControllerManager)
	}
}

func skipOutsideCI(tb testing.TB, reason string) {
	tb.Helper()
	if os.Getenv("CI") != "" {
		tb.Fatal("CI is set, so this is not skipped:", reason)
	} else {
		tb.Skip(reason)
	}
}
