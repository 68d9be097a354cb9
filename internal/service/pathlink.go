package service

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/programs"
)

// linkAsAdministrator gets both paths as arguments, so that neither is ever code.
const linkAsAdministrator = `do shell script "/bin/mkdir -p " & quoted form of (item 2 of argv) & ` +
	`" && /bin/ln -sf " & quoted form of (item 1 of argv) & " " & quoted form of (item 2 of argv) ` +
	`with prompt "Fend wants to put the fend command on your PATH." with administrator privileges`

// A PathLink puts Fend.app's fend on the PATH, as /usr/local/bin/fend. Its zero
// value is ready for use.
type PathLink struct {
	// Tests set these, in place of the folder of the running program and of "/".
	own  programs.Dir
	root string
}

func (l PathLink) path(name string) string { return filepath.Join(cmp.Or(l.root, "/"), name) }

func (l PathLink) programs() (programs.Dir, error) {
	if l.own != "" {
		return l.own, nil
	}
	return programs.Beside()
}

// Missing reports whether to offer the link: this is Fend.app, and there is no
// fend where the app or Homebrew puts one. Every other kind of install has its own.
func (l PathLink) Missing() bool {
	if own, err := l.programs(); err != nil || !own.InBundle() {
		return false
	}
	for _, name := range []string{"usr/local/bin/fend", "opt/homebrew/bin/fend"} {
		if _, err := os.Stat(l.path(name)); err == nil {
			return false
		}
	}
	return true
}

// Create makes the link if it is missing. macOS may ask for a password, and it
// is no error if the user cancels that.
func (l PathLink) Create(ctx context.Context) error {
	own, err := l.programs()
	if err != nil || !l.Missing() {
		return err
	}
	if err := CheckLasting(own.CLI()); err != nil {
		return err
	}
	link := l.path("usr/local/bin/fend")
	// What may be there is a broken link, to where the app once was.
	if removeFile(link) == nil && os.Symlink(own.CLI(), link) == nil {
		return nil
	}
	out, err := exec.CommandContext(ctx, l.path("usr/bin/osascript"),
		"-e", "on run argv", "-e", linkAsAdministrator, "-e", "end run", "--", own.CLI(), filepath.Dir(link)).CombinedOutput()
	const cancelled = "(-128)"
	if said := strings.TrimSpace(string(out)); err != nil && !strings.HasSuffix(said, cancelled) {
		return hint.Wrap(fmt.Errorf("link %s: %s (%w)", link, said, err), "add %s to your PATH instead", own)
	}
	return nil
}
