package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/hint"
)

func (a *app) daemonCommand() *cobra.Command {
	return group("daemon", "Start or stop the helper, which owns the sandboxes",
		&cobra.Command{
			Use: "start", Short: "Start the helper (any command does, too)", Args: takes(0, 0),
			RunE: func(cmd *cobra.Command, _ []string) error { return a.call(cmd.Context(), a.startDaemon) },
		},
		&cobra.Command{
			Use: "stop", Short: "Stop the helper and every sandbox", Args: takes(0, 0),
			RunE: func(cmd *cobra.Command, _ []string) error { return a.stopDaemon(cmd.Context()) },
		})
}

func (a *app) startDaemon(ctx context.Context, helper *api.Client, caller *api.Caller) error {
	status, err := helper.Status(ctx, &api.StatusRequest{Caller: caller})
	if err == nil {
		a.say.notef("the helper is running (pid %d)", status.GetPid())
	}
	return err
}

// stopTime is how long a helper gets to stop its sandboxes in good order.
const stopTime = 20 * time.Second

func (a *app) stopDaemon(ctx context.Context) error {
	paths, err := api.Locate()
	if err != nil {
		return err
	}
	helper, err := api.Dial(ctx, paths)
	if errors.Is(err, api.ErrNotRunning) {
		a.say.notef("the helper is not running")
		return nil
	}
	if err != nil {
		return err
	}
	// The end is what counts, and the answer may be lost to it.
	asking, cancel := context.WithTimeout(ctx, stopTime)
	defer cancel()
	_, _ = helper.Shutdown(asking, &api.ShutdownRequest{})
	helper.Close()
	if awaitHelperEnd(asking, paths, helper) != nil {
		// Its sandboxes end with it.
		if err := unix.Kill(helper.PID, unix.SIGKILL); err != nil {
			return fmt.Errorf("kill the helper, which does not answer: %w", err)
		}
		if err := awaitHelperEnd(ctx, paths, helper); err != nil {
			return err
		}
	}
	a.say.notef("the helper has stopped")
	return nil
}

// awaitHelperEnd waits until the helper, which may be nil, has let go of
// FEND_HOME, as it does last of all. Another may have taken it by then.
func awaitHelperEnd(ctx context.Context, paths api.Paths, helper *api.Client) error {
	if helper == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, stopTime)
	defer cancel()
	for unix.Kill(helper.PID, 0) == nil && isLocked(paths.Lock()) {
		select {
		case <-ctx.Done():
			return hint.Wrap(fmt.Errorf("the helper (pid %d) does not end", helper.PID), "run `fend daemon stop`")
		case <-time.After(5 * time.Millisecond):
		}
	}
	return nil
}

func isLocked(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB) != nil
}
