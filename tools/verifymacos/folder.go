package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/creack/pty"
)

// A folder is a place to run commands in.
type folder struct {
	dir string
	env []string
	// program is the path of fend.
	program string
	input   string
}

func (f folder) with(env ...string) folder {
	f.env = append(slices.Clip(f.env), env...)
	return f
}

func (f folder) path(name string) string { return filepath.Join(f.dir, name) }

func (f folder) write(files map[string]string) error {
	for name, content := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(f.path(name)), 0o755), os.WriteFile(f.path(name), []byte(content), 0o644)); err != nil {
			return err
		}
	}
	return nil
}

// has fails unless the host's file has that content.
func (f folder) has(name, want string) error {
	got, err := os.ReadFile(f.path(name))
	if err == nil && string(got) != want {
		err = fmt.Errorf("on the host, %s has %.40q, and not %.40q", name, got, want)
	}
	return err
}

func (f folder) exists(name string) bool {
	_, err := os.Lstat(f.path(name))
	return err == nil
}

// command cannot reach the real terminal, and ends with ctx, as does what it has started.
func (f folder) command(ctx context.Context, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = f.dir, f.env, 5*time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// capture returns a command's stdout and stderr. Its error ends with what the command said.
func (f folder) capture(ctx context.Context, argv ...string) (stdout, stderr string, err error) {
	var out, said strings.Builder
	cmd := f.command(ctx, argv...)
	if cmd.Stdout, cmd.Stderr = &out, &said; f.input != "" {
		cmd.Stdin = strings.NewReader(f.input)
	}
	if err = cmd.Run(); err != nil {
		err = fmt.Errorf("`%s`: %w%s", shown(argv), err, lastLines(out.String()+"\n"+said.String()))
	}
	return strings.TrimSpace(out.String()), said.String(), err
}

func (f folder) run(ctx context.Context, argv ...string) (string, error) {
	out, _, err := f.capture(ctx, argv...)
	return out, err
}

func (f folder) fend(ctx context.Context, args ...string) (string, error) {
	return f.run(ctx, append([]string{f.program}, args...)...)
}

// prints fails unless fend, with args, prints want.
func (f folder) prints(ctx context.Context, want string, args ...string) error {
	got, err := f.fend(ctx, args...)
	if err == nil && got != want {
		err = fmt.Errorf("`fend %s` printed %q, and not %q", shown(args), got, want)
	}
	return err
}

// refuses fails unless a command fails, and says why with words.
func (f folder) refuses(ctx context.Context, words string, argv ...string) error {
	out, said, err := f.capture(ctx, argv...)
	switch {
	case err == nil:
		return fmt.Errorf("`%s` was not refused", shown(argv))
	case !strings.Contains(out+said, words):
		return fmt.Errorf("want a refusal with %q: %w", words, err)
	}
	return nil
}

// time sets median if every run succeeds.
func (f folder) time(ctx context.Context, median *time.Duration, runs int, argv []string) (out string, err error) {
	times := make([]time.Duration, runs)
	for i := range times {
		began := time.Now()
		if out, err = f.run(ctx, argv...); err != nil {
			return out, err
		}
		times[i] = time.Since(began)
	}
	slices.Sort(times)
	*median = times[runs/2]
	return out, nil
}

func shown(argv []string) string {
	line, _, _ := strings.Cut(strings.Join(append([]string{filepath.Base(argv[0])}, argv[1:]...), " "), "\n")
	return line
}

func lastLines(text string) (lines string) {
	const most = 15
	all := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range all[max(len(all)-most, 0):] {
		lines += "\n" + line
	}
	return lines
}

// A session is a command that runs on a pseudo-terminal.
type session struct {
	terminal *os.File
	// close ends the command.
	close func()
	// unread is the output after the last text that was expected.
	unread []byte
}

func (f folder) start(ctx context.Context, argv ...string) (*session, error) {
	ctx, cancel := context.WithCancel(ctx)
	cmd := f.command(ctx, argv...)
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 200})
	if err != nil {
		cancel()
		return nil, err
	}
	return &session{terminal: terminal, close: func() {
		cancel()
		terminal.Close() // first, since macOS keeps a process until its output has been read
		_ = cmd.Wait()   // it was killed
	}}, nil
}

// exchange takes pairs: it waits for the first of each to be shown, and then types the second.
func (s *session) exchange(pairs ...string) error {
	piece := make([]byte, 4096)
	for pair := range slices.Chunk(pairs, 2) {
		for !bytes.Contains(s.unread, []byte(pair[0])) {
			n, err := s.terminal.Read(piece) // which fails once the command has ended
			if s.unread = append(s.unread, piece[:n]...); err != nil && n == 0 {
				return fmt.Errorf("the terminal never showed %q%s", pair[0], lastLines(string(s.unread)))
			}
		}
		_, s.unread, _ = bytes.Cut(s.unread, []byte(pair[0]))
		if pair[1] != "" {
			if _, err := io.WriteString(s.terminal, pair[1]); err != nil {
				return err
			}
		}
	}
	return nil
}

// inOrder stops at the first of acts that fails.
func inOrder(acts ...func() error) error {
	for _, act := range acts {
		if err := act(); err != nil {
			return err
		}
	}
	return nil
}

func errorOf[T any](_ T, err error) error { return err }
