package reach

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/gofrs/flock"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/programs"
	"github.com/fend-dev/fend/internal/service"
)

// stopTime is how long a helper gets to stop its sandboxes in good order.
const stopTime = 20 * time.Second

// Stop returns once the helper and its sandboxes are gone, or [api.ErrNotRunning].
// No manager starts it again before the next command or login.
func Stop(ctx context.Context, paths api.Paths) error {
	own, err := programs.Beside()
	if err != nil {
		return err
	}
	stopped := shutDown(ctx, paths)
	if stopped != nil && !errors.Is(stopped, api.ErrNotRunning) {
		return stopped
	}
	return cmp.Or(service.HelperOf(paths, own).Halt(ctx), stopped)
}

func shutDown(ctx context.Context, paths api.Paths) error {
	helper, err := api.Dial(ctx, paths)
	if errors.Is(err, api.ErrNotRunning) && isLocked(paths.Lock()) {
		// It is starting, or stopping already.
		if err = awaitEnd(ctx, paths, unknownHelper); err == nil {
			helper, err = api.Dial(ctx, paths)
		}
	}
	if err != nil {
		return err
	}
	// Ignore the answer: the helper may exit before it arrives, and awaitEnd checks the outcome.
	asking, cancel := context.WithTimeout(ctx, stopTime)
	defer cancel()
	_, _ = helper.Shutdown(asking, &api.ShutdownRequest{})
	helper.Close()
	if err := awaitEnd(asking, paths, helper.PID); err != nil {
		if helper.PID <= 0 {
			return err
		}
		// Its sandboxes end with it.
		if err := unix.Kill(helper.PID, unix.SIGKILL); err != nil {
			return fmt.Errorf("kill the helper, which does not answer: %w", err)
		}
		return awaitEnd(ctx, paths, helper.PID)
	}
	return nil
}

const unknownHelper = -1

// awaitEnd waits until a helper has released its lock on FEND_HOME, which it does last of all, or
// until another helper listens. It does not test for the process, which can stay as a zombie in a
// container.
func awaitEnd(ctx context.Context, paths api.Paths, pid int) error {
	ctx, cancel := context.WithTimeout(ctx, stopTime)
	defer cancel()
	for pause := time.Millisecond; isLocked(paths.Lock()); pause = min(2*pause, 200*time.Millisecond) {
		if next, err := api.Dial(ctx, paths); err == nil {
			next.Close()
			if next.PID != pid {
				return nil
			}
		}
		select {
		case <-ctx.Done():
			if pid <= 0 {
				return hint.Wrap(fmt.Errorf("the helper that holds %s does not answer", paths.Lock()), "end that fend-helper process")
			}
			return hint.Wrap(fmt.Errorf("the helper (pid %d) does not answer", pid), "end it with `fend daemon stop`")
		case <-time.After(pause):
		}
	}
	return nil
}

func isLocked(path string) bool {
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}
