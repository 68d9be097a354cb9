package history

import (
	"bytes"
	"cmp"
	"errors"
	"path"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/files/protect"
)

// Rules are what the host knows of a command's policy.
type Rules interface {
	// Reason returns why a change is held. The host works that out itself, and does not trust
	// the sandbox.
	Reason(e *Entry) string
	// Tokens is not 0 if the command sees the file without its tokens.
	Tokens(name Name) protect.TokenFile
}

const (
	// maxSettled bounds the paths in one answer, in bytes, and maxUnsettled the number that wait for one.
	maxSettled   = 1 << 20
	maxUnsettled = 10_000
)

// receiver is the part of a [Recording] that takes in held files.
type receiver struct {
	// bases has each host file as it was when the command first changed it. A held change
	// applies only on top of its base.
	bases map[Name]Version
	// settled has the paths that the sandbox need not hold any longer.
	settled map[Name]bool
	// incoming is the file whose contents are arriving.
	incoming *Entry
	writer   *contentWriter
	// lostHeld says that some held change could not be stored.
	lostHeld bool
}

// recordBase records the host's file as the base of a held change. Only a small file's
// contents are stored, to restore tokens or to merge.
func (c *Recording) recordBase(name Name) {
	if _, known := c.bases[name]; !known {
		c.baseCount += weight(name)
	}
	if c.baseCount > maxEntries || c.record.held[name] != nil {
		return // without a base, a held change to the file counts as a conflict
	}
	var now Version
	_ = c.store.at(name, func(s dirEntry) (err error) {
		if now, err = s.version(); err == nil && now.hasContents() && now.Size <= maxSummed && c.heldSize+now.Size <= c.heldLimit()/2 {
			now.Stored, err = c.record.storeFile(s, now)
			c.heldSize += now.Size
		}
		return err
	}) // the stamp alone still tells a later edit
	c.bases[name] = now
}

// heldLimit returns how many bytes this command may hold: what earlier commands have left of
// the limit, but at least a sixteenth of it. Otherwise one command could fill the store and
// keep a later install from writing its lockfile.
func (c *Recording) heldLimit() int64 {
	if c.heldBefore < 0 {
		c.heldBefore = c.store.heldSize()
	}
	return max(c.store.Limit-c.heldBefore, c.store.Limit/16)
}

// receive takes one piece of a held file, and reports false if it has no room for the file.
func (c *Recording) receive(file *control.HeldFile) bool {
	name, stamp := Name(file.GetState().GetPath()), stampOf(file.GetState())
	if stamp.IsRegular() {
		stamp.Mode &^= unix.S_ISUID | unix.S_ISGID
	}
	if file.GetOffset() == 0 {
		c.dropIncoming()
		c.incoming = &Entry{Path: name, State: Held, Before: c.bases[name], After: Version{Stamp: stamp}}
		if err := c.startContents(); err != nil {
			return c.rejectIncoming(err)
		}
	}
	if c.incoming == nil || c.incoming.Path != name {
		return false
	}
	if c.writer != nil {
		if c.writer.written != file.GetOffset() || int64(len(file.GetData())) > c.incoming.After.Size-c.writer.written {
			return c.rejectIncoming(errors.New("the sandbox sent it damaged"))
		}
		if _, err := c.writer.Write(file.GetData()); err != nil {
			return c.rejectIncoming(err)
		}
		if c.writer.written < c.incoming.After.Size {
			return true
		}
		var err error
		if c.incoming.After.Stored, err = c.writer.finish(nil); err != nil {
			c.writer = nil
			return c.rejectIncoming(err)
		}
	}
	e := c.incoming
	c.incoming, c.writer = nil, nil
	c.hold(e)
	return true
}

func (c *Recording) startContents() (err error) {
	after := c.incoming.After
	switch {
	case c.held > maxEntries:
		return errTooMany
	case !after.hasContents():
		return nil
	case after.Size > c.heldLimit()-c.heldSize:
		return errors.New("it would take more than host.undo_size")
	}
	if c.writer, err = c.record.newContents(after.Size); err != nil {
		c.writer = nil
		return err
	}
	c.heldSize += after.Size
	return nil
}

// dropIncoming drops a file of which only a part has come. The sandbox sends it again if it still exists.
func (c *Recording) dropIncoming() {
	if c.writer != nil {
		_, _ = c.writer.finish(errChanged)
		if c.writer.ownFile {
			c.heldSize -= c.incoming.After.Size
		}
	}
	c.incoming, c.writer = nil, nil
}

func (c *Recording) rejectIncoming(err error) bool {
	e := c.incoming
	c.dropIncoming()
	c.lostHeld = true
	if !errors.Is(err, errTooMany) {
		e.State, e.Reason = Discarded, "it could not be held: "+describe(err)
		c.replaceHeld(e)
	}
	return false
}

func (c *Recording) replaceHeld(e *Entry) {
	if earlier := c.record.held[e.Path]; earlier != nil {
		c.heldSize -= c.record.discard(earlier.After)
		e.N = earlier.N
		earlier.State = ""
		c.record.index(earlier)
	}
	if e.N == 0 && e.State != "" {
		c.held += weight(e.Path)
	} else if e.N != 0 && e.State == "" {
		c.held -= weight(e.Path)
	}
	if e.N != 0 || e.State != "" {
		c.record.put(e)
		if c.record.Shown && !c.record.Stale {
			c.record.Stale = true
			c.record.putHeader()
		}
	}
}

// hold records a file that has arrived whole, unless it changes nothing.
func (c *Recording) hold(e *Entry) {
	if e.After.IsRegular() || !e.After.Exists() {
		e.Tokens = c.rules.Tokens(e.Path)
	}
	e.Reason = c.rules.Reason(e)
	delete(c.settled, e.Path)
	if c.changesNothing(e) {
		c.heldSize -= c.record.discard(e.After)
		if e.State = ""; len(c.settled) < maxUnsettled {
			c.settled[e.Path] = true
		}
	}
	c.replaceHeld(e)
}

func (c *Recording) changesNothing(e *Entry) (same bool) {
	if !e.Before.sameMode(e.After.Stamp) {
		return false
	}
	if !e.After.hasContents() {
		return true
	}
	if e.Tokens != 0 {
		before, err := readAll(openStored(c.record.dir, e.Before))
		patched, failure := c.record.patched(e)
		return cmp.Or(err, failure) == nil && bytes.Equal(before, patched)
	}
	if e.Before.Size != e.After.Size {
		return false
	}
	if e.Before.Stored != nil {
		return c.record.sum(e.Before) == c.record.sum(e.After)
	}
	_ = c.store.at(e.Path, func(s dirEntry) error {
		same = c.record.sameContents(s, e.Before, e.After)
		return nil
	})
	return same
}

// patched returns a held file with the tokens restored that the command did not see. A new
// file takes them from a file of the same name that the command deleted, as in a move.
func (r *record) patched(e *Entry) ([]byte, error) {
	edited, err := readAll(openStored(r.dir, e.After))
	if err != nil || e.Before.IsRegular() {
		original, failure := readAll(openStored(r.dir, e.Before))
		return e.Tokens.Restore(original, edited), cmp.Or(err, failure)
	}
	for _, other := range r.sorted() {
		if other.Tokens == e.Tokens && !other.After.Exists() && path.Base(string(other.Path)) == path.Base(string(e.Path)) {
			if original, err := readAll(openStored(r.dir, other.Before)); err == nil && bytes.Equal(e.Tokens.Strip(original), edited) {
				return original, nil
			}
		}
	}
	return edited, nil
}

func (c *Recording) takeSettled() (names [][]byte) {
	size := 0
	for name := range c.settled {
		if size += len(name) + 4; size > maxSettled {
			break
		}
		names = append(names, []byte(name))
		delete(c.settled, name)
	}
	return names
}
