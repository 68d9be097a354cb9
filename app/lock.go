package app

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/internal/hint"
)

var errRunning = errors.New("it is running already: look for the shield in the menu bar")

// An appLock makes this the only app of a FEND_HOME while it is open. Its file
// stays, and is empty once the first launch has done its work.
type appLock struct{ *os.File }

func lockApp(fendHome string) (appLock, error) {
	path := filepath.Join(fendHome, "menubar.lock")
	_, err := os.Lstat(path)
	isNew := errors.Is(err, fs.ErrNotExist)
	var file *os.File
	if err = os.MkdirAll(fendHome, 0o700); err == nil {
		file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	}
	if err != nil {
		return appLock{}, hint.Wrap(err, "set FEND_HOME to a folder of your own")
	}
	err = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		err = errRunning
	} else if err == nil && isNew {
		_, err = file.WriteString("first launch\n")
	}
	if err != nil {
		file.Close()
	}
	return appLock{file}, err
}

func (l appLock) isFirstLaunch() bool {
	info, err := l.Stat()
	return err == nil && info.Size() > 0
}

func (l appLock) endFirstLaunch() {
	_ = l.Truncate(0) // else the next launch does the same again
}
