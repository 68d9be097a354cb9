package helper

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
	"google.golang.org/grpc"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/localrpc"
)

// A socket is a listener whose path may be deleted, and taken by another helper.
type socket struct {
	net.Listener
	path string
	file fs.FileInfo
	// unlink runs once, since a later socket may get the same inode number.
	unlink sync.Once
}

func listen(paths api.Paths) (*socket, error) {
	s := &socket{path: paths.Socket}
	if dir := filepath.Dir(s.path); dir != paths.Home {
		// This one is in /tmp, where anyone could have put a symlink.
		if err := privateDir(dir, os.Lstat); err != nil {
			return nil, hint.Wrap(err, "remove it, or set FEND_HOME to a shorter path")
		}
	}
	if err := os.Remove(s.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: s.path})
	if err != nil {
		return nil, err
	}
	if err = os.Chmod(s.path, 0o600); err == nil {
		s.file, err = os.Stat(s.path)
	}
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	listener.SetUnlinkOnClose(false)
	s.Listener = localrpc.OnlySameUser(listener)
	return s, nil
}

func (s *socket) Close() error {
	s.unlink.Do(func() {
		if isAt(s.file, s.path) {
			_ = os.Remove(s.path) // the next helper removes a stale one
		}
	})
	return s.Listener.Close()
}

func isAt(file fs.FileInfo, path string) bool {
	now, err := os.Stat(path)
	return err == nil && os.SameFile(now, file)
}

// How often the helper checks that clients can still find it, with and without a watcher on FEND_HOME.
const (
	watchedCheck   = time.Minute
	unwatchedCheck = 2 * time.Second
)

// stayReachable serves until ctx ends. It replaces a socket that was deleted, as
// cleaners of /tmp do. If the lock was deleted, and so FEND_HOME, no client will
// come again, and the helper ends with its last command.
func stayReachable(ctx context.Context, server *grpc.Server, current *socket, lock *os.File, paths api.Paths, retireIfIdle func(), logger *slog.Logger) error {
	claim, err := lock.Stat()
	if err != nil {
		return errors.Join(err, current.Close())
	}
	var serving sync.WaitGroup
	defer serving.Wait()
	// Serve fails only if its listener does, and then closes it. The loop below makes a new one.
	serve := func(l *socket) { serving.Go(func() { _ = server.Serve(l) }) }
	serve(current)
	ticker := time.NewTicker(unwatchedCheck)
	defer ticker.Stop()
	home, err := fsnotify.NewWatcher()
	if err != nil {
		home = &fsnotify.Watcher{} // whose channels never deliver
	} else {
		defer home.Close()
		if home.Add(paths.Home) == nil {
			ticker.Reset(watchedCheck)
		}
	}
	for {
		select {
		case <-ctx.Done():
			current.Close()
			return nil
		case <-ticker.C:
		case <-home.Errors: //nolint:errcheck // events were lost, which is a reason to look
		case event := <-home.Events:
			if event.Op == fsnotify.Write {
				continue
			}
		}
		if !isAt(claim, paths.Lock()) {
			ticker.Reset(unwatchedCheck)
			retireIfIdle()
		} else if !isAt(current.file, current.path) {
			next, err := listen(paths)
			if err != nil {
				logger.Error("socket not replaced", "error", err)
				ticker.Reset(unwatchedCheck)
				retireIfIdle()
				continue
			}
			current.Close()
			current = next
			serve(current)
		}
	}
}
