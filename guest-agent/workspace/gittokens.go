//go:build linux

package workspace

import (
	"bytes"
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/files/protect"
)

// hideLogTokens handles the open of one of git's logs, whose URLs may contain tokens. A
// reader gets the log without them. A writer may only append to a log that has any, and
// cannot open such a reftable, whose last bytes say where its tokens are.
func (f *filter) hideLogTokens(o *opening) error {
	switch hides := o.gitLog && o.opener.policy.Redacts(protect.Change{Path: f.policyPath(o.at.path)}); {
	case hides && o.truncates:
		o.redacted = []byte{}
	case hides:
		content, err := contentUpTo(o.fd, maxGitFile)
		if err != nil {
			return err
		}
		o.redacted = protect.GitLog.Redact(content)
	}
	if o.writable && !o.truncates && o.at.overlay == nil {
		log, err := f.gitLogWithTokens(o.opener, o.at.path)
		if o.appends = log != nil; err != nil || o.appends && (o.reads || protect.IsReftable(log)) {
			return unix.EACCES // it could write back what it reads, which git never does
		}
	}
	return nil
}

// permitSharedRead checks a read of a git log that fills the page cache, which all commands
// share. Each open empties that cache, so a token can leak only while the file is open both
// with and without its tokens. The read is refused then.
func (f *filter) permitSharedRead(h *handle, fd int) error {
	if !f.nodes.hasOtherView(h) {
		return nil
	}
	content, err := contentUpTo(fd, maxGitFile)
	if err != nil || !bytes.Equal(content, protect.GitLog.Redact(content)) {
		return unix.EIO
	}
	return nil
}

// hasOtherView reports whether h's file is open both with and without its tokens.
func (t *table) hasOtherView(h *handle) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.ContainsFunc(h.node.handles, func(other *handle) bool {
		return other.gitLog && (other.redacted == nil) != (h.redacted == nil)
	})
}

// gitLogWithTokens returns the contents of rel if it is a log whose tokens the command does not see.
func (f *filter) gitLogWithTokens(c caller, rel string) ([]byte, error) {
	if change := (protect.Change{Path: f.policyPath(rel)}); c.policy.GitFile(change.Path) != protect.GitLog || !c.policy.Redacts(change) {
		return nil, nil
	}
	content, err := f.store.contentUpTo(rel, maxGitFile)
	if err != nil || bytes.Equal(content, protect.GitLog.Redact(content)) {
		return nil, err
	}
	return content, nil
}

// restoreGitLog is called before from replaces to. When git rewrites a reflog, as `git gc`
// does, restoreGitLog puts back the tokens that were hidden from git. It writes a new file,
// because the command may still have the rewritten one open and could read them there.
func (f *filter) restoreGitLog(c caller, from, to place) error {
	old, err := f.gitLogWithTokens(c, to.path)
	if old == nil {
		return err
	}
	st, err := f.store.stat(from.path)
	if err != nil {
		return err
	}
	rewritten, err := f.store.contentUpTo(from.path, maxGitFile)
	if err != nil {
		return err
	}
	// If the rename fails, the tokens stay in from. They are hidden only if from is named like a log.
	if c.policy.GitFile(f.policyPath(from.path)) != protect.GitLog {
		return unix.EPERM
	}
	return f.store.inParent(from.path, func(dir int, base string) error {
		const temporary = "fend-restored.lock"
		fd, err := openBeneath(dir, temporary, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, permissions(unix.S_IFREG, uint32(st.Mode)))
		if err != nil {
			return err
		}
		file := os.NewFile(uintptr(fd), temporary)
		_, err = file.Write(protect.RestoreGitLog(old, rewritten))
		if err = errors.Join(err, file.Close()); err == nil {
			err = unix.Renameat(dir, temporary, dir, base)
		}
		if err != nil {
			_ = unix.Unlinkat(dir, temporary, 0)
			return unix.EIO
		}
		return nil
	})
}

// linkedTokenRefusal refuses the read of the host's file st if it is a hard link to a
// settings file whose tokens the command does not see. It ignores the count of links, which
// a command can lower by removing the name through which it has reached the file.
func (f *filter) linkedTokenRefusal(c caller, at place, st *unix.Statx_t) *api.Refusal {
	if f.worktree != "" {
		return nil
	}
	for _, rel := range c.policy.LinkedTokens(at.path) {
		theirs, err := f.store.stat(rel)
		if errors.Is(err, unix.ENOENT) || err != nil && st.Nlink < 2 {
			continue
		}
		// A Mac's share may give each link its own inode number.
		if err != nil || identify(&theirs) == identify(st) || f.store.caches && theirs.Size == st.Size && theirs.Mtime == st.Mtime {
			return tokenRefusal(rel)
		}
	}
	return nil
}

func tokenRefusal(name string) *api.Refusal {
	return &api.Refusal{Path: name, Read: true, Reason: "it may hold a token", Remedy: api.Refusal_REMEDY_ALLOW_WRITE, AllowWrite: name}
}
