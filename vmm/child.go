package vmm

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"
)

// A Child is a program that makes up a machine, or a part of one.
type Child struct {
	cmd  *exec.Cmd
	done chan struct{}
	err  error
}

// StartChild starts cmd in a process group of its own. On Linux the kernel
// kills it when this process dies; elsewhere it must watch a pipe for that.
func StartChild(cmd *exec.Cmd) (*Child, error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = !cmd.SysProcAttr.Setsid
	dieWithParent(cmd.SysProcAttr)
	cmd.WaitDelay = time.Second

	c := &Child{cmd: cmd, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The "parent" whose death kills the child is this thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err != nil {
			return
		}
		if err := cmd.Wait(); err != nil {
			c.err = fmt.Errorf("%s ended: %w", filepath.Base(cmd.Args[0]), err)
		}
		close(c.done)
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return c, nil
}

// PID returns the child's process id.
func (c *Child) PID() int { return c.cmd.Process.Pid }

// Signal sends sig to the child.
func (c *Child) Signal(sig syscall.Signal) error { return c.cmd.Process.Signal(sig) }

// Kill ends the child and waits for it.
func (c *Child) Kill() {
	_ = c.cmd.Process.Kill() // fails only if it has ended
	<-c.done
}

// Done is closed once the child has ended.
func (c *Child) Done() <-chan struct{} { return c.done }

// Err says, once Done is closed, how the child failed.
func (c *Child) Err() error { return c.err }

// ErrPanicked is a [Machine]'s error when the guest went down and nothing more is known.
var ErrPanicked = errors.New("the guest's kernel panicked or restarted")

// Crashed reports whether err means that a machine crashed: one of its programs got SIGSEGV
// or SIGABRT, or its guest's kernel panicked.
func Crashed(err error) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return errors.Is(err, ErrPanicked)
	}
	status, _ := exit.Sys().(syscall.WaitStatus)
	return status.Signal() == syscall.SIGSEGV || status.Signal() == syscall.SIGABRT
}
