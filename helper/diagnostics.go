package helper

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// maxDiagnostics is the size past which a starting helper begins a new log.
const maxDiagnostics = 4 << 20

func openDiagnostics(path string) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > maxDiagnostics {
		if err := os.Rename(path, path+".old"); err != nil {
			return nil, err
		}
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}

// detach points the standard streams, and so any crash report, at the log.
func detach(diagnostics *os.File) error {
	return errors.Join(unix.Dup2(int(diagnostics.Fd()), unix.Stdout), unix.Dup2(int(diagnostics.Fd()), unix.Stderr))
}
