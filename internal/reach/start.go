package reach

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/privacy"
	"github.com/fend-dev/fend/internal/programs"
	"github.com/fend-dev/fend/internal/service"
)

// A helper that refuses to start writes its cause, remedyMark and its remedy.
const (
	remedyMark    = "\nhint:"
	maxStartError = 16 << 10
)

// start returns once a helper listens. It asks launchd or systemd if the helper is registered there.
// If that fails, as over SSH to a Mac with nobody logged in, it starts the helper itself.
func start(ctx context.Context, paths api.Paths) error {
	own, err := programs.Beside()
	if err != nil {
		return err
	}
	closeInheritedOnExec()
	if startManaged(ctx, paths, service.HelperOf(paths, own)) == nil {
		return nil
	}
	return startDirectly(paths, own)
}

// startDirectly gives the helper none of the caller's environment, tokens least
// of all, since it outlives this caller and serves others.
func startDirectly(paths api.Paths, own programs.Dir) error {
	helperStderr, stderr, err := os.Pipe()
	if err != nil {
		return err
	}
	defer helperStderr.Close()
	helper := &exec.Cmd{
		Path: own.Helper(), Dir: "/", Stderr: stderr, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
		Env: []string{"HOME=" + os.Getenv("HOME"), "FEND_HOME=" + paths.Home, "FEND_CACHE=" + paths.Cache},
	}
	if app := os.Getenv(privacy.AppVariable); app != "" { // whose permissions the helper will have
		helper.Env = append(helper.Env, privacy.AppVariable+"="+app)
	}
	err = helper.Start()
	stderr.Close()
	if err != nil {
		return programs.Reinstall(fmt.Errorf("start the helper: %w", err))
	}
	go helper.Wait() //nolint:errcheck // only reaps it, if it ends before fend does
	return AwaitReady(helperStderr)
}

// AwaitReady waits for a starting helper, by reading its stderr. The helper closes stderr once it
// listens, and writes to it only if it cannot start.
func AwaitReady(stderr io.Reader) error {
	text, _ := io.ReadAll(io.LimitReader(stderr, maxStartError))
	if len(text) == 0 {
		return nil
	}
	return fmt.Errorf("the helper did not start: %w", parseStartError(string(text)))
}

func parseStartError(text string) error {
	cause, remedy, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(text), "fend: "), remedyMark)
	return hint.Wrap(errors.New(cause), "%s", strings.TrimSpace(remedy))
}

// closeInheritedOnExec stops the helper inheriting what fend inherited: it would
// hold a caller's pipe or lock open for days, and could pass it to a sandbox.
func closeInheritedOnExec() {
	dir, err := os.Open("/dev/fd")
	if err != nil {
		return
	}
	defer dir.Close()
	// On macOS, ReadDir stops at a kqueue, whose type it cannot find.
	names, _ := dir.Readdirnames(0)
	for _, name := range names {
		if fd, err := strconv.Atoi(name); err == nil && fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
}
