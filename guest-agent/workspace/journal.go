//go:build linux

package workspace

import (
	"hash/maphash"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/files/protect"
)

const (
	// reportDelay is the longest that a change waits before it is sent to the host. If the
	// sandbox is killed, only the changes of that last moment go unreported.
	reportDelay = 250 * time.Millisecond
	// batchSize is the size in bytes at which a batch is sent. entryCost is an entry's size
	// without its path.
	batchSize = 64 << 10
	entryCost = 40
	// maxKnown bounds the paths that a journal remembers. A forgotten path costs one more
	// request to the host.
	maxKnown = 1 << 16
	// maxLinked is how many hard links to one file a journal tracks.
	maxLinked = 16
)

// A fileState is enough to tell that a file has changed. The zero value is no file.
type fileState struct {
	mode           uint32
	size, modified int64
}

// fileStateOf returns the state of st. Any error counts as a missing file. A folder's size
// and time are left out, because they change with its entries.
func fileStateOf(st unix.Statx_t, err error) fileState {
	switch {
	case err != nil:
		return fileState{}
	case kindOf(&st) == unix.S_IFDIR:
		return fileState{mode: uint32(st.Mode)}
	}
	return fileState{uint32(st.Mode), int64(st.Size), timeOf(st.Mtime).UnixNano()}
}

func (s fileState) message(name string) *control.FileState {
	return &control.FileState{Path: []byte(name), Mode: s.mode, Size: s.size, Modified: s.modified}
}

// A journal tells the host what one command changes, so that it can be undone.
// Paths are as the host names them.
type journal struct {
	reporter *Reporter
	// id is empty if the host keeps no record of the command.
	id string
	// flush is called soon after a change.
	flush func()
	// paths are striped locks. One is held while a file is examined, changed and recorded.
	paths [64]sync.Mutex

	mu sync.Mutex
	// left is how the command has left each file.
	left  map[string]fileState
	ahead savedAhead
	// linked has the paths of changed files that have several hard links, by the file's state.
	linked map[fileState][]string
	// unsent goes with the next batch. unsentAt has its latest state of each path.
	unsent     *control.ChangeBatch
	unsentAt   map[string]*control.FileState
	unsentSize int
	timer      *time.Timer
	// defersHeld says that held changes are reported only at the end, or when the host asks.
	defersHeld bool
}

var pathSeed = maphash.MakeSeed()

func (j *journal) lock(name string) *sync.Mutex {
	mu := &j.paths[maphash.String(pathSeed, name)%uint64(len(j.paths))]
	mu.Lock()
	return mu
}

// knows reports whether undo needs no new copy of the file: either the command itself left
// it in this state, or it was saved ahead.
func (j *journal) knows(name string, now fileState) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	left, ok := j.left[name]
	return ok && left == now || !ok && j.ahead.has(name, now)
}

// save asks the host to save the files for undo, and waits until it has.
func (j *journal) save(names ...string) error {
	for len(names) > 0 {
		batch := &control.ChangeBatch{}
		for size := 0; len(names) > 0 && size < batchSize; names = names[1:] {
			batch.Save, size = append(batch.Save, []byte(names[0])), size+len(names[0])+entryCost
		}
		if _, err := j.send(batch); err != nil {
			return err
		}
	}
	return nil
}

// wrote notes how the command has left a file. created says that there was none just before.
func (j *journal) wrote(name string, now fileState, created bool) {
	j.mu.Lock()
	left, known := j.left[name]
	if j.left == nil {
		j.left = map[string]fileState{}
	}
	j.left[name] = now
	message := now.message(name)
	message.Created = created || known && left == fileState{} && now != fileState{}
	// A new file gets its own entry, after the deletion of the old one. Otherwise the host
	// would attribute the new file to somebody else.
	if earlier := j.unsentAt[name]; earlier != nil && !message.GetCreated() {
		earlier.Mode, earlier.Size, earlier.Modified = now.mode, now.size, now.modified
	} else {
		j.pending().Written, j.unsentAt[name] = append(j.pending().GetWritten(), message), message
		j.unsentSize += len(name) + entryCost
	}
	j.unlockAndSchedule()
}

func (j *journal) addLinked(state fileState, name string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.linked == nil || len(j.linked) > maxKnown {
		j.linked = map[fileState][]string{}
	}
	if names := j.linked[state]; len(names) < maxLinked && !slices.Contains(names, name) {
		j.linked[state] = append(names, name)
	}
}

func (j *journal) takeLinked(state fileState) []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	defer delete(j.linked, state)
	return j.linked[state]
}

// moved notes that a rename has taken along an entry that undo does not cover.
func (j *journal) moved(from, to string) {
	j.mu.Lock()
	j.pending().Moved = append(j.pending().GetMoved(), &control.Move{From: []byte(from), To: []byte(to)})
	j.unsentSize += len(from) + len(to) + entryCost
	j.unlockAndSchedule()
}

func (j *journal) heldChanged() {
	if !j.defersHeld {
		j.mu.Lock()
		j.unlockAndSchedule()
	}
}

func (j *journal) pending() *control.ChangeBatch {
	if j.unsent == nil {
		j.unsent, j.unsentAt = &control.ChangeBatch{}, map[string]*control.FileState{}
	}
	return j.unsent
}

func (j *journal) hasUnsent() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.unsent != nil
}

func (j *journal) unlockAndSchedule() {
	full := j.unsentSize > batchSize
	if j.timer == nil {
		j.timer = time.AfterFunc(reportDelay, func() {
			j.mu.Lock()
			j.timer = nil
			j.mu.Unlock()
			j.flush()
		})
	}
	j.mu.Unlock()
	if full {
		_, _ = j.send(&control.ChangeBatch{}) // the next save reports the error
	}
}

// send adds what is unsent to batch, and waits for the host's answer.
func (j *journal) send(batch *control.ChangeBatch) (*control.BatchAnswer, error) {
	j.mu.Lock()
	batch.CommandId, batch.Written, batch.Moved = j.id, j.unsent.GetWritten(), j.unsent.GetMoved()
	j.unsent, j.unsentAt, j.unsentSize = nil, nil, 0
	if len(j.left) > maxKnown {
		clear(j.left)
	}
	if j.id == "" {
		j.mu.Unlock()
		return &control.BatchAnswer{}, nil
	}
	answered, err := j.reporter.post(batch)
	j.mu.Unlock()
	if err != nil {
		return nil, err
	}
	if answer := <-answered; answer != nil {
		return answer, nil
	}
	return nil, unix.EIO
}

// onHost reports whether a place is in the host's folder, and not on the sandbox's disk.
func (f *filter) onHost(at place) bool { return at.overlay == nil && !f.store.onDisk(at.path) }

func (f *filter) undoable(c caller, at place) bool {
	return f.onHost(at) && c.policy.Undoable(f.policyPath(at.path))
}

func (f *filter) gitPart(at place) protect.GitPart {
	part, _ := protect.GitPartOf(f.policyPath(at.path))
	return part
}

// record runs act, which changes the entry that look describes, and journals the result. The
// host first saves the entry for undo, unless the command itself made its current state.
func (f *filter) record(c caller, at place, look func() (unix.Statx_t, error), act func() error) error {
	undoable := f.undoable(c, at)
	if name := f.hostPath(at.path); undoable {
		defer c.journal.lock(name).Unlock()
		before := fileStateOf(look())
		defer f.recordOtherLinks(c, before, look)
		if !c.journal.knows(name, before) {
			if err := c.journal.save(name); err != nil {
				return err
			}
		}
		if before.mode&unix.S_IFMT == unix.S_IFREG {
			c.journal.saveAhead(name)
		}
	}
	err := act()
	if at.overlay != nil {
		c.journal.heldChanged()
	} else if undoable || at.watched() {
		st, missing := look()
		f.recordState(c, at, &st, missing, false)
	}
	return err
}

// created records the new entry st.
func (f *filter) created(c caller, at place, st *unix.Statx_t) { f.recordState(c, at, st, nil, true) }

// recordState records that the command has left the file st at a place. If missing is not
// nil, the command has deleted it.
func (f *filter) recordState(c caller, at place, st *unix.Statx_t, missing error, created bool) {
	switch {
	case at.overlay != nil:
		c.journal.heldChanged()
		return
	case missing != nil:
		f.ownChanges.left(at, nil)
	default:
		f.ownChanges.left(at, st)
	}
	if f.undoable(c, at) {
		c.journal.wrote(f.hostPath(at.path), fileStateOf(*st, missing), created)
	}
	if missing == nil && st.Nlink > 1 && kindOf(st) == unix.S_IFREG && f.undoable(c, at) {
		c.journal.addLinked(fileStateOf(*st, nil), f.hostPath(at.path))
	}
}

// recordOtherLinks follows a change to a file whose state was before. It records the same
// change for the hard links that the command has made to the file.
func (f *filter) recordOtherLinks(c caller, before fileState, look func() (unix.Statx_t, error)) {
	for _, name := range c.journal.takeLinked(before) {
		rel, ours := f.fromHostPath(name)
		st, err := f.store.stat(rel)
		if now := fileStateOf(st, err); ours && err == nil && (now == before || now == fileStateOf(look())) {
			f.recordState(c, place{path: rel}, &st, nil, false)
		}
	}
}

// uncachedStat returns a function that examines the entry base of fd, bypassing the VM's
// cache of its share.
func uncachedStat(fd int, base string) func() (unix.Statx_t, error) {
	return func() (unix.Statx_t, error) { return statWith(fd, base, unix.AT_STATX_FORCE_SYNC) }
}
