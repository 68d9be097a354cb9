package history

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/internal/panics"
	"github.com/fend-dev/fend/internal/units"
)

const (
	// maxEntries bounds each of a command's added, changed and held paths. They are
	// counted apart, so that a flood of new files keeps no old one from being saved.
	maxEntries = 200_000
	// maxResaved bounds, in bytes, how much of a file is saved again because somebody
	// else keeps changing it too. A log or a database that is shared would use up the limit.
	maxResaved = 16 << 20
)

// A Recording follows one running command. It touches no file until the command does.
type Recording struct {
	store  *Store
	header Header
	rules  Rules
	// The rest is guarded by the store's lock. record is nil before the first change.
	record *record
	ended  bool
	// nested says that another command has started this one, and shares its budget.
	nested bool
	*budget
	resaved map[Name]int64
	// moves has the entries with a From, by where they are now.
	moves     map[Name]*Entry
	presaving presaveFolder
	// lastReport is when the sandbox last sent a batch.
	lastReport time.Time
	receiver
}

// A budget counts what a command and the commands that it started have used.
type budget struct {
	// These count paths, by [weight].
	added, saved, movedCount, baseCount, held int
	savedSize, heldSize, presavedSize         int64
	// heldBefore is what earlier commands hold, or -1 until that is needed.
	heldBefore int64
}

// weight counts a long path as several, which bounds the memory and the journal too.
func weight(name Name) int { return 1 + len(name)/256 }

// Begin starts the recording of a command. parent is that of the command which started it, or nil.
func (s *Store) Begin(command string, rules Rules, parent *Recording) *Recording {
	used := &budget{heldBefore: -1}
	if parent != nil {
		used = parent.budget
	}
	return &Recording{
		nested: parent != nil, budget: used,
		store: s, header: Header{Time: time.Now(), Command: command}, rules: rules,
		resaved: map[Name]int64{}, moves: map[Name]*Entry{}, receiver: receiver{bases: map[Name]Version{}, settled: map[Name]bool{}},
	}
}

// Accept stores a batch. An error means that the sandbox broke the protocol. A failure of
// the store is not an error: the command goes on, and the user is told at its end.
func (c *Recording) Accept(batch *control.ChangeBatch) (*control.BatchAnswer, error) {
	if err := checkBatch(batch); err != nil {
		return nil, err
	}
	c.store.Lock()
	defer c.store.Unlock()
	answer := &control.BatchAnswer{Number: batch.GetNumber()}
	if c.ended || !c.open() {
		c.lostHeld = c.lostHeld || len(batch.GetHeld()) > 0
		answer.Full = true
		return answer, nil
	}
	c.lastReport = time.Now()
	for _, state := range batch.GetWritten() {
		c.written(Name(state.GetPath()), stampOf(state), state.GetCreated())
	}
	for _, move := range batch.GetMoved() {
		c.moved(Name(move.GetFrom()), Name(move.GetTo()))
	}
	for _, name := range batch.GetSave() {
		panics.Simulate("history", string(name))
		c.save(Name(name))
	}
	for _, name := range batch.GetHold() {
		c.recordBase(Name(name))
	}
	for _, file := range batch.GetHeld() {
		answer.Full = !c.receive(file)
	}
	if batch.GetAheadCount() > 0 {
		answer.Ahead = c.presave(Name(batch.GetAheadFolder()), int(min(batch.GetAheadCount(), maxPresaveBatch)))
	}
	if batch.GetLast() {
		answer.Settled = c.takeSettled()
	}
	c.fail(c.record.commit())
	return answer, nil
}

func stampOf(state *control.FileState) Stamp {
	stamp := Stamp{Mode: state.GetMode(), Size: state.GetSize(), Modified: state.GetModified()}
	if !stamp.Exists() || stamp.IsFolder() {
		return Stamp{Mode: stamp.Mode}
	}
	return stamp
}

var errRootReplaced = errors.New("the sandbox claimed to have replaced the project's folder")

func checkBatch(batch *control.ChangeBatch) error {
	names := append(append([][]byte{}, batch.GetSave()...), batch.GetHold()...)
	if batch.GetAheadCount() > 0 {
		names = append(names, batch.GetAheadFolder())
	}
	for _, state := range batch.GetWritten() {
		names = append(names, state.GetPath())
		if string(state.GetPath()) == "." && (state.GetCreated() || !stampOf(state).IsFolder()) {
			return errRootReplaced
		}
	}
	for _, move := range batch.GetMoved() {
		names = append(names, move.GetFrom(), move.GetTo())
		if string(move.GetFrom()) == "." || string(move.GetTo()) == "." {
			return errRootReplaced
		}
	}
	for _, file := range batch.GetHeld() {
		names = append(names, file.GetState().GetPath())
		stamp := stampOf(file.GetState())
		switch {
		case stamp.Size < 0, stamp.IsSymlink() && stamp.Size > maxPath, stamp.Exists() && !stamp.IsFolder() && !stamp.hasContents():
			return errors.New("the sandbox sent a held file of an impossible kind or size")
		case string(file.GetState().GetPath()) == "." && !stamp.IsFolder():
			return errRootReplaced
		}
	}
	for _, name := range names {
		if !Name(name).valid() {
			return errors.New("the sandbox named a path outside the project")
		}
	}
	return nil
}

func (c *Recording) open() bool {
	if c.record == nil {
		r, err := c.store.create(c.header)
		if err != nil {
			c.fail(err)
			return false
		}
		c.record, c.store.running[r.dir] = r, c
	}
	return true
}

// fail notes the first reason why some of the command cannot be undone.
func (c *Recording) fail(err error) {
	if err == nil || c.header.Incomplete != "" {
		return
	}
	c.header.Incomplete = describe(err)
	if c.record != nil {
		c.record.Incomplete = c.header.Incomplete
		c.record.putHeader()
	}
}

var errTooMany = fmt.Errorf("it changed more than %d files", maxEntries)

func (c *Recording) errTooLarge() error {
	return fmt.Errorf("the files that it changed are larger than host.undo_size, %s", units.FormatSize(c.store.Limit))
}

// save stores a file that the command is about to change, unless this version is the command's own.
func (c *Recording) save(name Name) {
	e := c.record.applied[name]
	if e == nil && c.saved >= maxEntries {
		c.fail(errTooMany)
		return
	}
	var now Version
	err := c.store.at(name, func(s dirEntry) (err error) {
		if now, err = s.version(); err != nil || !now.hasContents() || e != nil && e.After.Stamp == now.Stamp {
			return err
		}
		if c.resaved[name] > maxResaved {
			return nil
		} else if e != nil {
			c.resaved[name] += now.Size
		}
		if c.savedSize+now.Size > c.store.Limit {
			return c.errTooLarge()
		}
		if now.Stored, err = c.record.storeFile(s, now); err == nil {
			c.savedSize += now.Size
		}
		return err
	})
	if !errors.Is(err, errNoFolder) {
		c.fail(err)
	}
	switch {
	case e == nil:
		c.saved += weight(name)
		e = c.store.newEntry(name, now)
	case e.After.Stamp != now.Stamp:
		e = c.repeatEntry(e, now)
	}
	e.Pending = true
	c.record.put(e)
}

func (r *record) storeFile(s dirEntry, now Version) (*Location, error) {
	contents, err := s.contents(now.Stamp)
	if err != nil {
		return nil, err
	}
	defer contents.Close()
	stored, err := r.storeContents(contents, now.Size)
	if file, ok := contents.(*os.File); ok && err == nil {
		stored.Attributes = attributesOf(file)
	}
	return stored, err
}

// repeatEntry returns the entry for a file that somebody else changed between two of the
// command's changes. Undo then goes back to their version. The path's first entry keeps the
// original.
func (c *Recording) repeatEntry(e *Entry, now Version) *Entry {
	if e.Repeated {
		c.savedSize -= c.record.discard(e.Before)
	} else {
		e = &Entry{Path: e.Path, State: Applied, Git: e.Git, Repeated: true}
	}
	e.Before, e.After = now, Version{Stamp: now.Stamp}
	return e
}

func (c *Recording) written(name Name, now Stamp, created bool) {
	e := c.record.applied[name]
	switch {
	case e == nil && !created:
		return // it was past a limit
	case e == nil && c.added >= maxEntries:
		c.fail(errTooMany)
		return
	case e == nil:
		c.added += weight(name)
		e = c.store.newEntry(name, Version{})
	case created && e.After.Exists():
		e = c.repeatEntry(e, Version{})
	}
	e.After, e.Pending = Version{Stamp: now}, false
	// Drop a file that was created and then deleted, or a dev server's temporary files would
	// fill the record.
	if !e.Before.Exists() && !now.Exists() && !e.Repeated {
		c.added, e.State = max(c.added-weight(name), 0), ""
	}
	c.record.put(e)
}

func (c *Recording) moved(from, to Name) {
	e := c.moves[from]
	if c.movedCount += weight(from) + weight(to); c.movedCount > maxEntries {
		return
	}
	if delete(c.moves, from); e == nil {
		e = &Entry{From: from, State: Applied}
	}
	e.Path, c.moves[to] = to, e
	c.record.put(e)
}
