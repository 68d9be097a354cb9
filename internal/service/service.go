// Package service makes fend's programs known to the system: the [Helper] to
// launchd or systemd, the menu bar as a [LoginItem], and the app's command as a
// [PathLink]. No file is for one system alone, so all of it is tested on Linux.
package service

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/atomicfile"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/programs"
)

// usesLaunchd is also true of an app bundle on Linux, which is how the app is tested there.
func usesLaunchd(own programs.Dir) bool { return runtime.GOOS == "darwin" || own.InBundle() }

// A job is one of fend's programs, and the folders that it is started with.
type job struct {
	// role is "helper" or "menubar".
	role, program, userHome string
	paths                   api.Paths
}

// name differs for each FEND_HOME, since each has a helper of its own.
func (j job) name() string {
	if j.paths.Home == filepath.Join(j.userHome, ".fend") {
		return j.role
	}
	sum := sha256.Sum256([]byte(j.paths.Home))
	return fmt.Sprintf("%s-%x", j.role, sum[:4])
}

func (j job) environment() []string {
	return []string{"HOME=" + j.userHome, "FEND_HOME=" + j.paths.Home, "FEND_CACHE=" + j.paths.Cache}
}

// check refuses a job whose paths cannot be written in a plist or unit, or would be gone at the next
// login.
func (j job) check() error {
	for _, path := range []string{j.program, j.userHome, j.paths.Home, j.paths.Cache} {
		if !utf8.ValidString(path) || strings.ContainsFunc(path, unicode.IsControl) {
			return hint.Wrap(fmt.Errorf("the path %q is not plain text, so it cannot be registered", path), "rename that folder")
		}
	}
	return CheckLasting(j.program)
}

// CheckLasting refuses an app on its disk image, and the temporary copy from
// which macOS runs a downloaded one until it has been moved.
func CheckLasting(program string) error {
	onImage, _ := filepath.Match("/Volumes/*/*.app/Contents/MacOS/*", program)
	if onImage || strings.Contains(program, "/AppTranslocation/") {
		return hint.Wrap(errors.New("the app runs from its disk image or a temporary copy"), "move it to Applications, and open it from there")
	}
	return nil
}

// command returns the job's command line. Units and desktop entries allow some characters only in an
// argument, so a program path that has one is run through the shell.
func (j job) command() []string {
	if strings.ContainsAny(j.program, `"'\$=%`) {
		return []string{"/bin/sh", "-c", `exec "$0"`, j.program}
	}
	return []string{j.program}
}

func quoteEach(words []string, escape *strings.Replacer) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = `"` + escape.Replace(word) + `"`
	}
	return strings.Join(quoted, " ")
}

func userHome() (string, error) {
	home := os.Getenv("HOME")
	if !filepath.IsAbs(home) {
		return "", hint.Wrap(errors.New("HOME is not set to an absolute path"), "set it to your home folder")
	}
	return filepath.Clean(home), nil
}

func configHome(userHome string) string {
	if dir := os.Getenv("XDG_CONFIG_HOME"); filepath.IsAbs(dir) {
		return dir
	}
	return filepath.Join(userHome, ".config")
}

// writeFile replaces a file whole, with the mode that launchd and systemd expect.
func writeFile(path string, content []byte) error {
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if err == nil {
		err = atomicfile.Write(path, content)
	}
	if err == nil {
		err = os.Chmod(path, 0o644)
	}
	return hint.Wrap(err, "check that %s is writable, and that its disk has room", filepath.Dir(path))
}

func removeFile(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
