package reach

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/programs"
	"github.com/fend-dev/fend/internal/service"
)

const (
	// managedStartTime is longer than the ten seconds that launchd keeps between two starts.
	managedStartTime = 15 * time.Second
	// restartInterval is how often the service manager is asked again. It ignores a start while it still
	// believes that the last helper is running.
	restartInterval = 300 * time.Millisecond
)

// An Installation is the outcome of [Install].
type Installation struct {
	// Manager is "launchd" or "systemd", and File is the plist or unit.
	Manager, File string
	// Busy means that the earlier helper keeps running, because a command is using it.
	Busy bool
}

// Install registers the helper, and has the manager start it in place of an idle one.
func Install(ctx context.Context, paths api.Paths) (Installation, error) {
	own, err := programs.Beside()
	if err != nil {
		return Installation{}, err
	}
	registration := service.HelperOf(paths, own)
	file, changed, err := registration.Install(ctx)
	if err != nil {
		return Installation{}, err
	}
	done := Installation{Manager: registration.Manager(), File: file, Busy: changed && !retire(ctx, paths)}
	if done.Busy || listens(ctx, paths) {
		return done, nil
	}
	if err := startManaged(ctx, paths, registration); err != nil {
		remedy := cmp.Or(hint.Of(err), "`fend daemon uninstall` undoes the registration")
		return done, hint.Wrap(fmt.Errorf("the helper is registered, but %s did not start it: %w", done.Manager, err), "%s", remedy)
	}
	return done, nil
}

// Uninstall undoes [Install], or returns [service.ErrNotInstalled]. The helper
// stops, unless it is busy with a command.
func Uninstall(ctx context.Context, paths api.Paths) (busy bool, err error) {
	own, err := programs.Beside()
	if err != nil {
		return false, err
	}
	err = service.HelperOf(paths, own).Uninstall(ctx, func() bool {
		busy = !retire(ctx, paths)
		return busy
	})
	return busy, err
}

// retire ends the helper if it is idle, and reports whether it is gone. It poses as a client of
// another version, for which an idle helper exits.
func retire(ctx context.Context, paths api.Paths) bool {
	helper, err := api.Dial(ctx, paths)
	if err != nil {
		return errors.Is(err, api.ErrNotRunning)
	}
	_, err = helper.Doctor(ctx, &api.DoctorRequest{Caller: &api.Caller{Version: "none"}})
	helper.Close()
	return isExiting(helper, err) && awaitEnd(ctx, paths, helper.PID) == nil
}

func listens(ctx context.Context, paths api.Paths) bool {
	helper, err := api.Dial(ctx, paths)
	if err == nil {
		helper.Close()
	}
	return err == nil
}

// startManaged returns once the manager's helper listens, or with
// [service.ErrNotInstalled]. After any other error the manager has stopped trying.
func startManaged(ctx context.Context, paths api.Paths, registration service.Helper) error {
	if err := registration.Check(); err != nil {
		return err
	}
	// The service manager appends the helper's stderr to this file. Create it first, or the manager
	// would make it readable by all.
	log, err := os.OpenFile(paths.Diagnostics(), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	if _, err := log.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	if err = awaitManaged(ctx, paths, registration, log); err != nil {
		slog.New(slog.NewTextHandler(log, nil)).Warn("helper not started by its manager", "manager", registration.Manager(), "error", err)
		if !isLocked(paths.Lock()) {
			_ = registration.GiveUp(ctx) // err says more
		}
	}
	return err
}

func awaitManaged(ctx context.Context, paths api.Paths, registration service.Helper, log io.Reader) error {
	ctx, cancel := context.WithTimeout(ctx, managedStartTime)
	defer cancel()
	var asked time.Time
	var logged strings.Builder
	for pause := time.Millisecond; !listens(ctx, paths); pause = min(2*pause, 20*time.Millisecond) {
		_, _ = io.Copy(&logged, io.LimitReader(log, maxStartError))
		if text := logged.String(); strings.Contains(text, remedyMark) {
			_ = awaitEnd(ctx, paths, unknownHelper) // the failed helper may not have released its lock yet
			return parseStartError(text)
		}
		if time.Since(asked) > restartInterval && !isLocked(paths.Lock()) {
			if err := registration.Start(ctx); err != nil {
				return err
			}
			asked = time.Now()
		}
		select {
		case <-ctx.Done():
			return hint.Wrap(fmt.Errorf("it does not listen after %v", managedStartTime), "%s may say why", paths.Diagnostics())
		case <-time.After(pause):
		}
	}
	return nil
}
