package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/helper/sandbox"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/panics"
	"github.com/fend-dev/fend/secrets/agents"
)

const (
	// claudeFingerprints is a file in the state of each project where an older release of fend installed
	// Claude Code into the project's own home.
	claudeFingerprints = "claude.json"

	packClaudesHome = `cd "$0" && /usr/bin/find . -maxdepth 1 \( -name .claude -o -name .claude.json \) | /bin/tar --create --file=- --files-from=-`
	// Claude Code files its sessions by the project's path, which was /workspace.
	unpackClaudesHome = `cd "$0" && /bin/tar --extract --file=- &&
		{ /bin/mv --no-clobber -T .claude/projects/-workspace ".claude/projects/$(printf %s "$1" | /usr/bin/tr -c A-Za-z0-9 -)" || true; }`
	removeClaudesHome = `cd "$0" && /bin/rm -rf .claude .claude.json .local/share/fend-claude`
)

// moveClaudesHome moves Claude Code's settings and sessions from the project's home to
// its own. It does so once, and only where the user has run it before: any command
// could have put a hook there.
func (c *leased) moveClaudesHome(ctx context.Context) error {
	mark := filepath.Join(c.runner.State.Dir(c.caller.Root), claudeFingerprints)
	if _, err := os.Stat(mark); errors.Is(err, os.ErrNotExist) || c.tool.agent.Name != agents.Claude {
		return nil
	}
	shared := c.lease.InProjectHome()
	script := func(lease *sandbox.Lease, text string, stdin io.Reader, stdout io.Writer) error {
		_, err := c.execOwnProgram(ctx, lease, []string{"/bin/sh", "-c", text, guest.Home, lease.Places.Project}, stdin, stdout)
		return err
	}
	archive, writer := io.Pipe()
	packed := make(chan error, 1)
	go func() {
		packed <- panics.Catch(func() error { return script(shared, packClaudesHome, nil, writer) })
		writer.Close()
	}()
	err := script(c.lease, unpackClaudesHome, archive, io.Discard)
	_, _ = io.Copy(io.Discard, archive) // tar need not read its archive's padding
	if err = errors.Join(err, <-packed); err != nil {
		return hint.Wrap(fmt.Errorf("move the sandbox's ~/.claude to Claude Code's own home: %w", err), "mend the cause; or to start without it, delete %s", mark)
	}
	if err := os.Remove(mark); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	_ = script(shared, removeClaudesHome, nil, io.Discard) // what stays does no harm
	c.client.notify(facts.ClaudeHomeMoved{})
	return nil
}
