package kubelet

import (
	"bufio"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"
)

// Process is one run of a pod's container.
type Process struct {
	Pod     string
	Image   string
	Started time.Time

	cmd    *exec.Cmd
	ready  chan struct{} // closed at the ready line
	exited chan struct{} // closed once it has ended and its output has been read
	exit   Exit          // set before exited is closed
}

// Exit is how a process ended.
type Exit struct {
	Time time.Time
	// Code is the exit status, or -1 if a signal ended the process.
	Code int
}

// PID returns the process's ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends a signal: SIGKILL crashes the process, SIGSTOP freezes it and SIGCONT wakes it.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }

// Exit reports whether the process has ended, and how. Once it has, OnLine has had all its output.
func (p *Process) Exit() (Exit, bool) {
	select {
	case <-p.exited:
		return p.exit, true
	default:
		return Exit{}, false
	}
}

func (p *Process) kill() {
	_ = p.Signal(os.Kill) // It may have exited already.
	<-p.exited
}

func (k *Kubelet) startProcess(cmd *exec.Cmd, pod, image string) (*Process, error) {
	output, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer input.Close()
	cmd.Stdout, cmd.Stderr = input, input
	p := &Process{Pod: pod, Image: image, Started: time.Now(), cmd: cmd, ready: make(chan struct{}), exited: make(chan struct{})}
	ended, err := k.group.Start(cmd)
	if err != nil {
		output.Close()
		return nil, err
	}
	k.record(p)

	var reading sync.WaitGroup
	reading.Go(func() { k.readLines(p, output) })
	go func() {
		defer close(p.exited)
		defer output.Close()
		<-ended
		p.exit = Exit{Time: time.Now(), Code: cmd.ProcessState.ExitCode()}
		// A child that the process left behind can hold the pipe open for ever.
		_ = output.SetReadDeadline(time.Now().Add(5 * time.Second))
		reading.Wait()
	}()
	return p, nil
}

func (k *Kubelet) readLines(p *Process, output *os.File) {
	becomeReady := sync.OnceFunc(func() { close(p.ready) })
	if k.opts.ReadyLine == "" {
		becomeReady()
	}
	for lines := bufio.NewReader(output); ; {
		line, err := lines.ReadString('\n')
		if line != "" && k.opts.OnLine != nil {
			k.opts.OnLine(p, strings.TrimSuffix(line, "\n"))
		}
		if strings.Contains(line, k.opts.ReadyLine) {
			becomeReady()
		}
		if err != nil {
			return
		}
	}
}
