package selftest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/helper"
	"github.com/fend-dev/fend/internal/programs"
	"github.com/fend-dev/fend/internal/reach"
)

// serveRole, after [Command], makes the program the test user's helper.
const serveRole = "serve"

// stopTime is how long that helper gets to stop its sandbox in good order.
const stopTime = 20 * time.Second

// A testHelper is the test user's helper. It exits when its stdin closes, so it ends even if the
// selftest is killed.
type testHelper struct {
	cmd   *exec.Cmd
	stdin io.Closer
	paths api.Paths
}

// startHelper returns once the test user's helper listens. args are those of [serve].
func (s *testUser) startHelper(env []string, args ...string) (*testHelper, error) {
	cmd := exec.Command(s.Programs.Helper(), append([]string{Command, serveRole}, args...)...)
	cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Setsid: true}
	// Like any helper, it gets only these three variables.
	for _, pair := range env {
		if name, _, _ := strings.Cut(pair, "="); name == "HOME" || name == "FEND_HOME" || name == "FEND_CACHE" {
			cmd.Env = append(cmd.Env, pair)
		}
	}
	stdin, inErr := cmd.StdinPipe()
	stderr, outErr := cmd.StderrPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, programs.Reinstall(fmt.Errorf("start a helper: %w", err))
	}
	h := &testHelper{cmd, stdin, api.PathsIn(s.path(fendHomeDir), s.path(cacheDir))}
	if err := reach.AwaitReady(stderr); err != nil {
		h.stop()
		return nil, err
	}
	return h, nil
}

func (h *testHelper) pid() int { return h.cmd.Process.Pid }

// stop returns once the helper is gone, and its sandbox with it.
func (h *testHelper) stop() {
	h.stdin.Close()
	killTimer := time.AfterFunc(stopTime, func() { _ = h.cmd.Process.Kill() })
	defer killTimer.Stop()
	_ = h.cmd.Wait() // however it ended
	// If it crashed, fend has started another, which has to be stopped too.
	_ = reach.Stop(context.Background(), h.paths)
}

// serve is the helper, with every guard, until stdin ends. Given the address of a
// mock, it looks names up there, so that a leak is seen and goes no further.
func serve(ctx context.Context, args []string) error {
	if len(args) > 0 {
		net.DefaultResolver.PreferGo = true
		net.DefaultResolver.Dial = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "udp", args[0])
		}
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() { // ends with the process
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop()
	}()
	return helper.Serve(ctx)
}
