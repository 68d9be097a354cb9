// Package privacy explains the refusals of macOS's privacy settings, which guard
// some folders and the local network for each app.
package privacy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/panics"
)

// AppVariable is where macOS puts an app's bundle identifier, which all that it starts inherits.
const AppVariable = "__CFBundleIdentifier"

// consentWait is how long the user has to answer macOS's question about a folder.
const consentWait = time.Minute

// Remedy tells the user which app to allow in a pane of the privacy settings, so that this process gets
// access.
func Remedy(pane string) string { return remedy(pane, os.Getenv) }

// remedy names Fend only if launchd or the app started the helper. One that a
// command started has the permissions of that command's terminal or editor.
func remedy(pane string, getenv func(string) string) string {
	const own = "dev.fend."
	where := "in System Settings > Privacy & Security > " + pane
	starter := getenv(AppVariable)
	if strings.HasPrefix(getenv("XPC_SERVICE_NAME"), own) || strings.HasPrefix(starter, own) {
		return "allow Fend " + where
	}
	return facts.AllowStarter(starter, where)
}

// CheckFolder fails if macOS keeps this process from reading dir, as it may in
// Documents, Desktop and Downloads. It leaves any other fault to the folder's reader.
func CheckFolder(ctx context.Context, dir string) error { return checkFolder(ctx, dir, listFolder) }

func checkFolder(ctx context.Context, dir string, list func(dir string) error) error {
	const pane = "Files and Folders"
	result := make(chan error, 1)
	// macOS holds the call while it asks, and it cannot be interrupted.
	go func() { result <- panics.Catch(func() error { return list(dir) }) }()
	select {
	case err := <-result:
		if !errors.Is(err, syscall.EPERM) {
			return nil
		}
		return hint.Wrap(fmt.Errorf("macOS does not let fend read %q", dir), "%s", Remedy(pane))
	case <-time.After(consentWait):
		return hint.Wrap(fmt.Errorf("macOS has not granted access to %q after %v", dir, consentWait), "answer its question, or %s", Remedy(pane))
	case <-ctx.Done():
		return ctx.Err()
	}
}

func listFolder(dir string) error {
	folder, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer folder.Close()
	if _, err := folder.Readdirnames(1); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}
