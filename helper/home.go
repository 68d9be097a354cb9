package helper

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/hint"
)

var errAlreadyRunning = errors.New("a helper is running")

// handoverTime is how long a helper may take to stop its sandboxes and end.
const handoverTime = 30 * time.Second

// claimHome makes this process the only helper of FEND_HOME for as long as the
// returned file is open. It waits for a helper that is on its way out.
func claimHome(ctx context.Context, paths api.Paths) (*os.File, error) {
	if err := privateDir(paths.Home, os.Stat); err != nil {
		return nil, hint.Wrap(err, "set FEND_HOME to a folder of your own")
	}
	lock, err := os.OpenFile(paths.Lock(), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	stuck := hint.Wrap(fmt.Errorf("another helper holds %s and does not listen", paths.Lock()), "end that fend-helper process")
	ctx, cancel := context.WithTimeoutCause(ctx, handoverTime, stuck)
	defer cancel()
	for {
		if err = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
			return lock, nil
		}
		if errors.Is(err, unix.EWOULDBLOCK) {
			// Touch the lock file. The running helper watches FEND_HOME, and then replaces its socket if
			// that was deleted.
			_ = lock.Chmod(0o600)
			err = awaitOther(ctx, paths.Socket)
		}
		if err != nil {
			lock.Close()
			return nil, err
		}
	}
}

func awaitOther(ctx context.Context, socket string) error {
	var dialer net.Dialer
	if conn, err := dialer.DialContext(ctx, "unix", socket); err == nil {
		conn.Close()
		return errAlreadyRunning
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(10 * time.Millisecond):
		return nil
	}
}

// privateDir creates dir if need be, and makes sure that only this user can enter it.
func privateDir(dir string, stat func(string) (fs.FileInfo, error)) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	info, err := stat(dir)
	if err != nil {
		return err
	}
	if owner, ok := info.Sys().(*syscall.Stat_t); !ok || !info.IsDir() || int(owner.Uid) != os.Geteuid() {
		return fmt.Errorf("%s is not a folder that belongs to you", dir)
	}
	if info.Mode()&fs.ModeSticky != 0 {
		return fmt.Errorf("%s is a shared folder", dir)
	}
	return os.Chmod(dir, 0o700)
}
