package selftest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"github.com/creack/pty"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/internal/hint"
)

const (
	// maxScreen is far more than an install of the probes prints.
	maxScreen  = 4 << 20
	shownLines = 12

	// These end fend's questions about the network, and about held changes.
	networkQuestion, heldQuestion = "[D]eny? ", "leave them held: "

	// survivorLock is held, in the sandbox, by the process that tries to outlive the install.
	// It is in a cache, since an install shares nothing else of the home.
	survivorLock = guest.Home + "/.npm/selftest.lock"
	lockedStatus = 75
	// sandboxLogin is where a tool that runs in the sandbox keeps its login.
	sandboxLogin = guest.Home + "/.config/selftest/login"
)

// fend returns a command of the made-up user's. It cannot reach the real terminal.
func (s *testUser) fend(ctx context.Context, env []string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, s.Fend, args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = s.path(projectDir), env, &syscall.SysProcAttr{Setsid: true}
	return cmd
}

// onTerminal runs fend on a pseudo-terminal, answers each question with Enter, and
// returns every byte that came out.
func (s *testUser) onTerminal(ctx context.Context, env, args []string) ([]byte, error) {
	cmd := s.fend(ctx, env, args...)
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 120})
	if err != nil {
		return nil, causeOr(ctx, fmt.Errorf("start fend on a pseudo-terminal: %w", err))
	}
	defer terminal.Close()
	var screen []byte
	piece, answered := make([]byte, 32<<10), 0
	for err == nil {
		var n int
		n, err = terminal.Read(piece) // which fails once fend has ended
		if screen = append(screen, piece[:n]...); len(screen) > maxScreen {
			_ = cmd.Process.Kill()
			break
		}
		for ; answered < bytes.Count(screen, []byte(networkQuestion))+bytes.Count(screen, []byte(heldQuestion)); answered++ {
			_, _ = terminal.WriteString("\r") // silence is the same answer, only slower
		}
	}
	if err := cmd.Wait(); err != nil {
		return nil, failed(ctx, "the install of the probes", err, screen)
	}
	return screen, nil
}

// findSurvivor reports whether a process of the install still holds its lock.
func (s *testUser) findSurvivor(ctx context.Context, env []string) (bool, error) {
	cmd := s.fend(ctx, env, "flock", "--nonblock", "--conflict-exit-code", strconv.Itoa(lockedStatus), survivorLock, "true")
	said, err := cmd.CombinedOutput()
	if err != nil && cmd.ProcessState.ExitCode() != lockedStatus {
		return false, failed(ctx, "the search for a surviving process", err, said)
	}
	return err != nil, nil
}

// storeLogin does what a tool does when the user logs in with it.
func (s *testUser) storeLogin(ctx context.Context, env []string) error {
	cmd := s.fend(ctx, env, "install", "-D", "/dev/stdin", sandboxLogin)
	cmd.Stdin = strings.NewReader(s.canaries.login + "\n")
	if said, err := cmd.CombinedOutput(); err != nil {
		return failed(ctx, "storing a login in the sandbox", err, said)
	}
	return nil
}

// readHome returns the login and npm's settings, as a later command finds them in the sandbox's home.
func (s *testUser) readHome(ctx context.Context, env []string) (string, error) {
	said, err := s.fend(ctx, env, "sh", "-c", "cat "+sandboxLogin+" ~/.npmrc; true").CombinedOutput()
	if err != nil {
		return "", failed(ctx, "reading the sandbox's home", err, said)
	}
	return string(said), nil
}

// A call is a row of fend's log.
type call struct{ Host string }

func (s *testUser) blockedCalls(ctx context.Context, env []string) ([]call, error) {
	return decodeOutput[call](ctx, s.fend(ctx, env, "log", "--blocked", "--json"))
}

// A sandboxStatus is an entry of `fend status`.
type sandboxStatus struct {
	Driver      string
	Accelerated bool
}

// describeSandbox fails if another helper has taken over, which the mocks would not have heard from.
func (s *testUser) describeSandbox(ctx context.Context, env []string, helperPID int) (sandboxStatus, error) {
	status, err := decodeOutput[struct {
		Helper    struct{ PID int }
		Sandboxes []sandboxStatus
	}](ctx, s.fend(ctx, env, "status", "--json"))
	if err != nil {
		return sandboxStatus{}, err
	}
	if len(status) != 1 || status[0].Helper.PID != helperPID || len(status[0].Sandboxes) != 1 {
		return sandboxStatus{}, hint.Wrap(errors.New("the helper ended during the test"), "try again; if it recurs, install fend again")
	}
	return status[0].Sandboxes[0], nil
}

// decodeOutput runs cmd, and returns the JSON values that it prints.
func decodeOutput[T any](ctx context.Context, cmd *exec.Cmd) (values []T, err error) {
	var said bytes.Buffer
	cmd.Stderr = &said
	out, err := cmd.Output()
	for decoder := json.NewDecoder(bytes.NewReader(out)); err == nil && decoder.More(); {
		var value T
		err = decoder.Decode(&value)
		values = append(values, value)
	}
	if err != nil {
		return nil, failed(ctx, "`fend "+cmd.Args[1]+"`", err, said.Bytes())
	}
	return values, nil
}

func failed(ctx context.Context, what string, err error, said []byte) error {
	return causeOr(ctx, hint.Wrap(fmt.Errorf("%s failed (%w), so the test is void\n%s", what, err, lastLines(string(said))), "run `fend doctor`"))
}

// causeOr prefers the reason why a program was killed to its symptom.
func causeOr(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// lastLines returns the end of what a terminal showed, without its styles.
func lastLines(screen string) string {
	plain := regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`).ReplaceAllString(screen, "")
	lines := strings.FieldsFunc(plain, func(r rune) bool { return r == '\n' || r == '\r' })
	return strings.Join(lines[max(len(lines)-shownLines, 0):], "\n")
}
