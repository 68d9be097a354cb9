// Package hook sends package-manager commands through fend without the prefix.
//
// The shell's hook keeps one folder first on the PATH. While fend is on, that
// folder holds a shim for each tool, so scripts, Makefiles and git hooks are
// covered too, and every open shell switches at once.
package hook

import (
	"embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fend-dev/fend/ecosystem/programs"

	"github.com/fend-dev/fend/internal/atomicfile"
	"github.com/fend-dev/fend/internal/hint"
)

// Tools are the commands that always get a shim.
var Tools = programs.Shimmed()

// Shells are those that have a hook.
var Shells = []string{"zsh", "bash", "fish"}

// ShimCommand is the command of fend's that a shim runs, with its tool's name.
const ShimCommand = "run-from-shim"

//go:embed hook.*sh
var scripts embed.FS

// Shims is the folder of the shims.
type Shims string

// ShimsIn returns the folder for a FEND_HOME.
func ShimsIn(home string) (Shims, error) {
	if strings.ContainsRune(home, filepath.ListSeparator) {
		return "", hint.Wrap(fmt.Errorf("%q cannot be on the PATH, since it has a colon in it", home), "set FEND_HOME to another folder")
	}
	return Shims(filepath.Join(home, "shims")), nil
}

// Script returns the code that a shell evaluates when it starts.
func (s Shims) Script(shell string) (string, error) {
	if !slices.Contains(Shells, shell) {
		return "", hint.Wrap(fmt.Errorf("there is no hook for %q", shell), "use %s", strings.Join(Shells, ", "))
	}
	script, err := scripts.ReadFile("hook." + shell)
	dir := quote(string(s))
	if shell == "fish" {
		dir = "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(string(s)) + "'"
	}
	return strings.NewReplacer("@SHIMS@", dir, "@TOOLS@", strings.Join(Tools, " ")).Replace(string(script)), err
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// On leaves a shim for each of [Tools] and of more, and no other. They are scripts
// and not symlinks: if fend were moved, a shell would pass over a broken link and
// run the tool on the host.
func (s Shims) On(fend string, more ...string) error {
	if err := os.MkdirAll(string(s), 0o700); err != nil {
		return err
	}
	all := slices.Concat(Tools, more)
	// Remove first: on a Mac, an old shim whose name differs only in case is the same file as the new one.
	if err := s.removeAllBut(all); err != nil {
		return err
	}
	for _, tool := range all {
		script := fmt.Sprintf("#!/bin/sh\nexec %s %s %s \"$@\"\n", quote(fend), ShimCommand, quote(tool))
		if err := atomicfile.WriteProgram(filepath.Join(string(s), tool), []byte(script)); err != nil {
			return err
		}
	}
	return nil
}

// IsOn reports whether the shims are there.
func (s Shims) IsOn() bool {
	_, err := os.Stat(filepath.Join(string(s), Tools[0]))
	return err == nil
}

// Off removes the shims.
func (s Shims) Off() error { return s.removeAllBut(nil) }

func (s Shims) removeAllBut(kept []string) error {
	entries, err := os.ReadDir(string(s))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		path := filepath.Join(string(s), entry.Name())
		script, _ := os.ReadFile(path)
		isShim := slices.Contains(Tools, entry.Name()) || strings.Contains(string(script), " "+ShimCommand+" ")
		if isShim && !slices.Contains(kept, entry.Name()) {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}

// Without returns a PATH that does not have the folder.
func (s Shims) Without(path string) string {
	dirs := slices.DeleteFunc(filepath.SplitList(path), func(dir string) bool { return filepath.Clean(dir) == string(s) })
	return strings.Join(dirs, string(filepath.ListSeparator))
}
