//go:build linux

package harness

import (
	"bytes"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// Check ends the test if err is not nil.
func Check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A Result is how a program ended. Status is 128+n for a signal.
type Result struct {
	Stdout, Stderr string
	Status         int
}

func (r Result) String() string {
	const limit = 4000
	return fmt.Sprintf("status %d\nstdout: %.*s\nstderr: %.*s", r.Status, limit, r.Stdout, limit, r.Stderr)
}

// Expect checks the status, and that stderr has each of the texts.
func (r Result) Expect(t *testing.T, status int, stderr ...string) Result {
	t.Helper()
	if r.Status != status {
		t.Fatalf("want status %d, got %v", status, r)
	}
	for _, text := range stderr {
		if !strings.Contains(r.Stderr, text) {
			t.Fatalf("want %q on stderr, got %v", text, r)
		}
	}
	return r
}

// Prints checks that the program succeeded with exactly this output.
func (r Result) Prints(t *testing.T, stdout string) {
	t.Helper()
	if r.Status != 0 || r.Stdout != stdout {
		t.Fatalf("want status 0 and stdout %q, got %v", stdout, r)
	}
}

// Command returns a host program, set up to run as the user in the folder.
func (f Folder) Command(program string, args ...string) *exec.Cmd {
	if program == "fend" {
		program = filepath.Join(Bin, program)
	}
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = f.Path, slices.Concat(f.Env, f.More)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: f.Credential}
	return cmd
}

// Run runs fend to its end, with no terminal and no input.
func (f Folder) Run(t *testing.T, args ...string) Result {
	t.Helper()
	return f.Start(t, args...).Wait(t)
}

// Must runs fend, which must succeed, and returns its output.
func (f Folder) Must(t *testing.T, args ...string) string {
	t.Helper()
	return f.Run(t, args...).Expect(t, 0).Stdout
}

// Host runs a shell script on the host, with fend on its PATH.
func (f Folder) Host(t *testing.T, script string) Result {
	t.Helper()
	return Start(t, f.Command("bash", "-c", script)).Wait(t)
}

// Start starts fend, and leaves it running.
func (f Folder) Start(t *testing.T, args ...string) *Job {
	t.Helper()
	return Start(t, f.Command("fend", args...))
}

// A Job is a running program, which is killed when the test ends.
type Job struct {
	Cmd            *exec.Cmd
	stdout, stderr buffer
	done           chan struct{}
}

// Start starts cmd, and collects those of its outputs that go nowhere else.
func Start(t *testing.T, cmd *exec.Cmd) *Job {
	t.Helper()
	job := &Job{Cmd: cmd, done: make(chan struct{})}
	for stream, to := range map[*io.Writer]*buffer{&cmd.Stdout: &job.stdout, &cmd.Stderr: &job.stderr} {
		if *stream == nil {
			*stream = to
		}
	}
	Check(t, cmd.Start())
	go func() {
		defer close(job.done)
		_ = cmd.Wait() // the status is in ProcessState
	}()
	t.Cleanup(func() {
		if !job.Ended() {
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		}
	})
	return job
}

// Ended reports whether the program has.
func (j *Job) Ended() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

// Signal sends sig to the program alone.
func (j *Job) Signal(t *testing.T, sig syscall.Signal) {
	t.Helper()
	Check(t, j.Cmd.Process.Signal(sig))
}

// Output returns what the program has written so far.
func (j *Job) Output() Result {
	return Result{Stdout: j.stdout.String(), Stderr: j.stderr.String(), Status: -1}
}

// Await waits until the program has written text, to either stream.
func (j *Job) Await(t *testing.T, text string) *Job {
	t.Helper()
	written := func() bool {
		return strings.Contains(j.stdout.String(), text) || strings.Contains(j.stderr.String(), text)
	}
	if Await(func() bool { return j.Ended() || written() }); !written() {
		t.Fatalf("%s never wrote %q: %v", j.Cmd, text, j.Output())
	}
	return j
}

// Wait waits for the program to end.
func (j *Job) Wait(t *testing.T) Result {
	t.Helper()
	if !awaitClosed(j.done) {
		t.Fatalf("%s did not end: %v", j.Cmd, j.Output())
	}
	result := j.Output()
	result.Status = j.Cmd.ProcessState.ExitCode()
	if status, _ := j.Cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		result.Status = 128 + int(status.Signal())
	}
	return result
}

type buffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}
