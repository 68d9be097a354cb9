//go:build linux

package workspace

import (
	"bytes"
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/files/protect"
)

// hideLogTokens shows a reader one of git's logs without its tokens, and lets a writer only add to one that has any.
func (f *filter) hideLogTokens(o *opening) error {
	switch hides := o.gitLog && o.opener.policy.Redacts(protect.Change{Path: f.judged(o.at.path)}); {
	case hides && o.truncates:
		o.shown = []byte{}
	case hides:
		content, err := contentUpTo(o.fd, maxGitFile)
		if err != nil {
			return err
		}
		o.shown = protect.GitLog.Redact(content)
	}
	if o.writable && !o.truncates && o.at.overlay == nil {
		log, err := f.gitLogWithTokens(o.opener, o.at.path)
		if o.appends = log != nil; err != nil || o.appends && o.reads {
			return unix.EACCES // it could write back what it reads, which git never does
		}
	}
	return nil
}

// permitSharedRead judges a read of a log that fills the page cache, which all
// commands share. Each open empties the cache, so it is enough to refuse while
// the file is open both with and without its tokens.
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
		return other.gitLog && (other.shown == nil) != (h.shown == nil)
	})
}

// gitLogWithTokens returns the contents of rel if it is a log whose tokens the command does not see.
func (f *filter) gitLogWithTokens(c caller, rel string) ([]byte, error) {
	if change := (protect.Change{Path: f.judged(rel)}); c.policy.GitFile(change.Path) != protect.GitLog || !c.policy.Redacts(change) {
		return nil, nil
	}
	content, err := f.store.contentUpTo(rel, maxGitFile)
	if err != nil || bytes.Equal(content, protect.GitLog.Redact(content)) {
		return nil, err
	}
	return content, nil
}

// restoreGitLog is called before from replaces to. When git rewrites a reflog, as
// `git gc` does, it puts back the tokens that git did not see. They go into a new
// file, since the command may still have the one that it wrote open.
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
	// Only a log's name hides the tokens, should the rename fail.
	if c.policy.GitFile(f.judged(from.path)) != protect.GitLog {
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
