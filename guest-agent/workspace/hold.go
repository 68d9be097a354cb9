//go:build linux

package workspace

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/files/protect"
)

// contents says what a new override initially holds.
type contents int

const (
	// noEntry is for a path that is about to be made, removed or replaced.
	noEntry contents = iota
	emptyFile
	wholeFile
)

// hold gives the command its own version of a place that it is about to change, and returns
// the place in the overlay. The host first records its own file's state, so that it can
// detect a conflicting edit later.
func (f *filter) hold(c caller, at place, start contents) (place, error) {
	o := c.overlays[f]
	o.adding.Lock()
	defer o.adding.Unlock()
	at.path = f.hostSpelling(o, at.path)
	entry, top, exists := o.find(at.path)
	if !exists || entry.copyOf != (version{}) {
		if err := c.announce(f.hostPath(at.path)); err != nil {
			return at, err
		}
	}
	if !exists {
		entry.name, top = o.disk.newName(), at.path
	}
	if !exists && start != noEntry {
		var err error
		if entry.secret, err = f.copyUp(c, at.path, entry.name, start); err != nil {
			return at, err
		}
	}
	entry.copyOf = version{}
	err := o.set(top, entry)
	return o.view.resolve(at), err
}

// holdNew gives the command the entry that create makes, in place of the host's.
// If that fails, the command still sees the host's.
func (f *filter) holdNew(c caller, at place, create func(dir int, base string) error) error {
	o := c.overlays[f]
	o.adding.Lock()
	defer o.adding.Unlock()
	entry := override{name: o.disk.newName()}
	if err := c.announce(f.hostPath(at.path)); err != nil {
		return err
	}
	if err := create(o.disk.root, entry.name); err != nil {
		return err
	}
	defer c.journal.heldChanged()
	return o.set(at.path, entry)
}

func (o *overlay) isSecret(rel string) bool {
	entry, _, _ := o.find(rel)
	return entry.secret
}

// replaced records that the file at rel has been replaced or removed, so the path no longer
// holds a secret.
func (o *overlay) replaced(rel string) {
	o.adding.Lock()
	defer o.adding.Unlock()
	if entry, top, ok := o.find(rel); ok && top == rel {
		entry.secret = false
		_ = o.set(rel, entry) // set fails only when it adds an override
	}
}

// announce tells the host of a path that the command is about to hold.
func (c *Command) announce(name string) error {
	_, err := c.journal.send(&control.ChangeBatch{Hold: [][]byte{[]byte(name)}})
	return err
}

// copyUp copies the host's file rel to the overlay's disk, and reports whether the command may not read it.
func (f *filter) copyUp(c caller, rel, name string, start contents) (secret bool, err error) {
	pinned, st, err := f.store.pinByName(rel)
	if err != nil {
		return false, err
	}
	defer closeFD(pinned)
	var content []byte
	if start == emptyFile {
		content = []byte{}
	} else if kindOf(&st) == unix.S_IFREG {
		secret = f.readRefusal(c, f.store.resolve(place{path: rel}), &st) != nil || c.policy.Redacts(protect.Change{Path: f.policyPath(rel)})
	}
	return secret, f.store.duplicate(pinned, &st, content, f.overlays.root, name)
}

// holdMode records the mode that the command gives a folder of the host.
func (f *filter) holdMode(c caller, rel string, mode uint32) error {
	o := c.overlays[f]
	if err := c.announce(f.hostPath(rel)); err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.modes[rel] = unix.S_IFDIR | permissions(unix.S_IFDIR, mode)
	c.journal.heldChanged()
	return nil
}

// undelete brings back a folder of the host that the command has deleted, and
// reports whether there was one. Its entries stay deleted. What the command then
// puts in it is checked as in any other folder.
func (f *filter) undelete(at place) bool {
	o := at.overlay
	if o == nil {
		return false
	}
	o.adding.Lock()
	defer o.adding.Unlock()
	if _, top, _ := o.find(at.path); top != at.path || !f.store.isFolder(at.path) {
		return false
	}
	if _, err := at.store.stat(at.path); !errors.Is(err, unix.ENOENT) {
		return false
	}
	o.drop(at.path)
	return true
}

// contentFilter returns the function that turns the host's file into what the command sees,
// or nil if the command sees the file unchanged.
func (f *filter) contentFilter(c caller, at place) func([]byte) []byte {
	if content, ok := f.rewritten[at.path]; ok {
		return func([]byte) []byte { return []byte(content) }
	}
	if c.Command == nil {
		return nil
	}
	if kind := c.policy.TokenFile(f.policyPath(at.path)); kind != 0 && c.policy.Redacts(f.change(c, at, unix.S_IFREG)) {
		return kind.Strip
	}
	return nil
}

// copyFiltered gives the command its own copy of a file that it sees with other contents,
// such as an .npmrc without its tokens. The copy has its own size and cached pages. It is
// refreshed from the host's file until the command changes it.
func (f *filter) copyFiltered(c caller, at place) (place, error) {
	transform := f.contentFilter(c, at)
	if transform == nil || c.Command == nil {
		return at, nil
	}
	o := c.overlays[f]
	o.adding.Lock()
	defer o.adding.Unlock()
	at.path = f.hostSpelling(o, at.path)
	entry, _, exists := o.find(at.path)
	if exists && entry.copyOf == (version{}) {
		return o.view.resolve(at), nil
	}
	pinned, st, err := f.store.pinByName(at.path)
	if err == nil {
		defer closeFD(pinned)
	}
	switch {
	case err != nil || kindOf(&st) != unix.S_IFREG || f.store.isPrivate(at.path):
		o.drop(at.path)
		return o.view.resolve(at), nil
	case exists && entry.copyOf == versionOf(&st):
		return o.view.resolve(at), nil
	case !exists:
		entry.name = o.disk.newName()
	}
	content, err := f.store.contentOfPinned(pinned, maxGitFile)
	if err == nil {
		err = f.store.duplicate(pinned, &st, append([]byte{}, transform(content)...), o.disk.root, entry.name)
	}
	if err == nil {
		entry.copyOf, entry.secret = versionOf(&st), f.readRefusal(c, f.store.resolve(at), &st) != nil
		err = o.set(at.path, entry)
	}
	return o.view.resolve(at), err
}
