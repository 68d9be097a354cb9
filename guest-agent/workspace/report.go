//go:build linux

package workspace

import (
	"io"
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest/control"
)

// A heldState is a path of an overlay, as it was at one time.
type heldState struct {
	fileState
	// version detects a change that the command has hidden by restoring the size and the time.
	version version
}

// A heldReport sends the host one command's held files, each again only once it has changed.
type heldReport struct {
	journal *journal
	// sent is what the host has been sent. settled has the paths that the host no longer holds.
	sent    map[string]heldState
	settled map[string]bool
	batch   *control.ChangeBatch
	size    int
}

// flush sends the host all unsent changes. It costs nothing if the command has changed nothing.
func (c *Command) flush() error {
	c.flushing.Lock()
	defer c.flushing.Unlock()
	if c.isEnded() {
		return nil
	}
	r := &c.held
	for f, o := range c.overlays {
		if err := r.sendChanged(f, o); err != nil {
			return err
		}
	}
	if len(r.sent) == 0 && !c.journal.hasUnsent() {
		return nil
	}
	answer, err := r.sendBatch(true)
	for _, name := range answer.GetSettled() {
		r.settled[string(name)] = true
	}
	for f, o := range c.overlays {
		r.dropSettled(f, o)
	}
	return err
}

// syncHeld is fsync for held changes, which outlast a killed sandbox only once the host has them.
// An install's still wait for its end: it holds too many files to list them at every fsync, and
// one that was killed must be run again anyway.
func (c *Command) syncHeld() error {
	if c == nil || c.journal.defersHeld {
		return nil
	}
	return c.flush()
}

// states returns the current state of each path that the overlay has changed, or that was sent earlier.
func (r *heldReport) states(f *filter, o *overlay) map[string]heldState {
	states := map[string]heldState{}
	describe := func(rel string, _ uint32) bool {
		st, err := o.view.stat(rel)
		state := heldState{fileState: fileStateOf(st, err)}
		if kind := kindOf(&st); err == nil && kind != unix.S_IFDIR {
			state.version = versionOf(&st)
			if kind != unix.S_IFREG && kind != unix.S_IFLNK {
				state = heldState{} // a pipe or a socket is of no use once the command has ended
			}
		}
		states[rel] = state
		return len(states) < 2*maxOverrides
	}
	for _, rel := range o.paths(true) {
		if describe(rel, 0); states[rel].mode&unix.S_IFMT == unix.S_IFDIR {
			_ = o.view.walk(rel, describe) // what has just gone is reported next time
		}
	}
	for name := range r.sent {
		if rel, ours := f.fromHostPath(name); ours {
			if _, described := states[rel]; !described {
				describe(rel, 0)
			}
		}
	}
	o.mu.RLock()
	modes := maps.Clone(o.modes)
	o.mu.RUnlock()
	for rel, mode := range modes {
		if _, _, overridden := o.find(rel); !overridden {
			states[rel] = heldState{fileState: fileState{mode: mode}}
		}
	}
	return states
}

func (r *heldReport) sendChanged(f *filter, o *overlay) error {
	states := r.states(f, o)
	for _, rel := range slices.Sorted(maps.Keys(states)) {
		name, state := f.hostPath(rel), states[rel]
		if sent, ok := r.sent[name]; ok && sent == state {
			continue
		}
		switch whole, err := r.sendFile(o, rel, name, state.fileState); {
		case err != nil:
			return err
		case whole:
			if r.sent == nil {
				r.sent, r.settled = map[string]heldState{}, map[string]bool{}
			}
			r.sent[name] = state
			delete(r.settled, name)
		}
	}
	return nil
}

// sendFile sends one held file. It reports false if the file changed meanwhile; the next
// flush sends it then.
func (r *heldReport) sendFile(o *overlay, rel, name string, state fileState) (whole bool, err error) {
	if kind := state.mode & unix.S_IFMT; kind == 0 || kind == unix.S_IFDIR {
		_, err = r.add(&control.HeldFile{State: state.message(name)})
		return true, err
	}
	pinned, st, err := o.view.pinByName(rel)
	if err != nil {
		return false, nil // it has just gone
	}
	defer closeFD(pinned)
	if fileStateOf(st, nil) != state {
		return false, nil
	}
	if kindOf(&st) == unix.S_IFLNK {
		target, _ := readLink(pinned, "")
		_, err = r.add(&control.HeldFile{State: state.message(name), Data: []byte(target)})
		return true, err
	}
	fd, err := o.view.reopen(pinned, unix.O_RDONLY)
	if err != nil {
		return false, err
	}
	defer closeFD(fd)
	contents := io.NewSectionReader(descriptor(fd), 0, state.size)
	for offset := int64(0); ; {
		data := make([]byte, min(state.size-offset, batchSize))
		if _, err := io.ReadFull(contents, data); err != nil {
			return false, nil // it has just been cut short
		}
		full, err := r.add(&control.HeldFile{State: state.message(name), Data: data, Offset: offset})
		if offset += int64(len(data)); err != nil || full || offset == state.size {
			return true, err
		}
	}
}

// add appends file to the batch, and sends a batch that is full. It reports whether the host
// has refused the file for lack of space.
func (r *heldReport) add(file *control.HeldFile) (full bool, err error) {
	if r.batch == nil {
		r.batch = &control.ChangeBatch{}
	}
	r.batch.Held = append(r.batch.Held, file)
	if r.size += len(file.GetData()) + len(file.GetState().GetPath()) + entryCost; r.size < batchSize {
		return false, nil
	}
	answer, err := r.sendBatch(false)
	return answer.GetFull(), err
}

func (r *heldReport) sendBatch(last bool) (*control.BatchAnswer, error) {
	batch := &control.ChangeBatch{Held: r.batch.GetHeld(), Last: last}
	r.batch, r.size = nil, 0
	return r.journal.send(batch)
}

// dropSettled drops the overrides that the host no longer holds and that the command is not
// using. The command then sees the host's files again, with any later edits.
func (r *heldReport) dropSettled(f *filter, o *overlay) {
	if len(r.settled) == 0 {
		return
	}
	f.renaming.Lock()
	defer f.renaming.Unlock()
	o.adding.Lock()
	defer o.adding.Unlock()
	states := r.states(f, o)
	// An override stays while anything in it does.
	stays := map[string]bool{}
	keep := func(rel string) {
		if _, top, ok := o.find(rel); ok {
			stays[top] = true
		}
		stays[rel] = true
	}
	for rel, state := range states {
		if name := f.hostPath(rel); !r.settled[name] || r.sent[name] != state {
			keep(rel)
		}
	}
	for rel := range o.awaited.Range {
		keep(rel.(string))
	}
	for _, rel := range f.nodes.openIn(o) {
		keep(o.view.respell(rel))
	}
	dropped := slices.DeleteFunc(slices.Collect(maps.Keys(states)), func(rel string) bool {
		_, top, _ := o.find(rel)
		return stays[rel] || stays[top]
	})
	for _, rel := range dropped {
		o.drop(rel)
		o.mu.Lock()
		delete(o.modes, rel)
		o.mu.Unlock()
		delete(r.sent, f.hostPath(rel))
		delete(r.settled, f.hostPath(rel))
	}
}

// openIn returns the paths of the overlay's files that are open for writing.
func (t *table) openIn(o *overlay) (paths []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, h := range t.handles {
		if h.writable && h.node.overlay == o {
			at, _ := t.placeOf(h.node.parent, h.node.base)
			paths = append(paths, at.path)
		}
	}
	return paths
}
