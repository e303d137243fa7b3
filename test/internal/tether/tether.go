// Package tether ties child processes and a scratch directory to the life of this process.
// Both go when it ends, however it ends: a test timeout and kill -9 run no deferred call.
package tether

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

const (
	// The anchor leads the children's process group, and kills it when its input closes, which the
	// kernel does when this process dies. An orphaned group with a stopped member is sent SIGHUP.
	anchorScript = `trap '' HUP; read -r _; kill -KILL 0`
	// The sweeper reads the anchor's output, so it outlives the group. A child that is
	// still dying can add a file under the first attempt.
	sweeperScript = `read -r _; rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }`
)

// Group is a set of child processes and their scratch directory.
type Group struct {
	dir             string
	anchor, sweeper *exec.Cmd
	lifeline        io.Closer

	mu       sync.Mutex
	closed   bool
	children sync.WaitGroup
}

// New makes an empty group. Its directory's name starts with prefix.
func New(prefix string) (*Group, error) {
	dir, err := os.MkdirTemp("", prefix)
	if err != nil {
		return nil, err
	}
	g := &Group{
		dir:     dir,
		anchor:  exec.Command("/bin/sh", "-c", anchorScript),
		sweeper: exec.Command("/bin/sh", "-c", sweeperScript, "sweeper", dir),
	}
	if err := g.startWatchers(); err != nil {
		return nil, errors.Join(fmt.Errorf("starting the clean-up shell: %w", err), os.RemoveAll(dir))
	}
	return g, nil
}

func (g *Group) startWatchers() error {
	anchorGone, anchorAlive, err := os.Pipe()
	if err != nil {
		return err
	}
	defer anchorGone.Close()
	defer anchorAlive.Close()
	g.anchor.Stdout, g.sweeper.Stdin = anchorAlive, anchorGone
	// In groups of their own, the terminal's interrupt does not reach them.
	g.anchor.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	g.sweeper.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if g.lifeline, err = g.anchor.StdinPipe(); err != nil {
		return err
	}
	if err := g.anchor.Start(); err != nil {
		return err
	}
	if err := g.sweeper.Start(); err != nil {
		return errors.Join(err, g.lifeline.Close(), g.anchor.Wait())
	}
	return nil
}

// Dir is the scratch directory.
func (g *Group) Dir() string { return g.dir }

// Start starts cmd in the group and waits for it in the background. The channel
// is closed once the process has ended and cmd.ProcessState is set.
func (g *Group) Start(cmd *exec.Cmd) (<-chan struct{}, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return nil, fmt.Errorf("starting %s: its process group has been stopped", cmd.Path)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.anchor.Process.Pid}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	exited := make(chan struct{})
	g.children.Go(func() {
		defer close(exited)
		_ = cmd.Wait() // The outcome is in cmd.ProcessState.
	})
	return exited, nil
}

// Close kills the children, waits for them and removes the directory. A second call does nothing.
func (g *Group) Close() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return nil
	}
	g.closed = true
	if err := g.lifeline.Close(); err != nil {
		return err
	}
	_ = g.anchor.Wait() // It ends by its own SIGKILL.
	g.children.Wait()
	if err := g.sweeper.Wait(); err != nil {
		return fmt.Errorf("removing %s: %w", g.dir, err)
	}
	return nil
}
