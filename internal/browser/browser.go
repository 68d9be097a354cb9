// Package browser opens a page in the user's own browser.
package browser

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/fend-dev/fend/internal/hint"
)

// Open starts the system's opener on an http or https URL, and does not wait for it.
// Other local users can read a command line, so the URL must hold no lasting
// secret: of the log viewer's two, pass the launch URL.
func Open(address string) error {
	_, err := start(address, os.Getenv("PATH"))
	return err
}

// OpenChecked is [Open] with another PATH, and waits a moment for the opener to
// fail, as it does with no desktop. One that succeeds may last as long as the browser.
func OpenChecked(address, searchPath string) error {
	ended, err := start(address, searchPath)
	if err != nil {
		return err
	}
	select {
	case err := <-ended:
		if err != nil {
			return fmt.Errorf("open a browser: %w", err)
		}
	case <-time.After(2 * time.Second):
	}
	return nil
}

func start(address, searchPath string) (ended <-chan error, err error) {
	if u, err := url.Parse(address); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		// An opener would also run a file, or take an address that starts with "-" for a flag.
		return nil, fmt.Errorf("open %.40q in a browser: it is not an http URL", address)
	}
	opener, err := findOpener(searchPath)
	cmd := exec.Command(opener, address)
	// The opener may become the browser, which must outlive the terminal and keep no folder in use.
	cmd.SysProcAttr, cmd.Dir, cmd.Env = &syscall.SysProcAttr{Setsid: true}, "/", append(os.Environ(), "PATH="+searchPath)
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, hint.Wrap(fmt.Errorf("open a browser: %w", err), "open the address yourself, or install xdg-utils")
	}
	result := make(chan error, 1)
	go func() { result <- cmd.Wait() }() // ends with the opener
	return result, nil
}

func findOpener(searchPath string) (string, error) {
	if runtime.GOOS == "darwin" {
		return "/usr/bin/open", nil
	}
	for _, dir := range filepath.SplitList(searchPath) {
		if opener, err := exec.LookPath(filepath.Join(dir, "xdg-open")); err == nil && filepath.IsAbs(dir) {
			return opener, nil
		}
	}
	return "", errors.New("xdg-open is not installed")
}
