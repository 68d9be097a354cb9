package history

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/fend-dev/fend/internal/atomicfile"
	"github.com/fend-dev/fend/internal/hint"
)

const (
	// Format 2 has added git's files and extended attributes. Format 1 is read as it is.
	format = 2
	// journalFile is JSON lines. Each replaces the header, or the entry with its number.
	// It only grows while a command runs, so a kill can tear no more than the last line.
	journalFile = "journal.jsonl"
	// heldFile is an empty file that marks a record with held changes, so that finding them
	// needs no read of the journals.
	heldFile = "held"
)

// A Header describes a command that changed files.
type Header struct {
	Format    int           `json:"format"`
	ID        string        `json:"id"`
	Time      time.Time     `json:"time"`
	Command   string        `json:"command"`
	Retention time.Duration `json:"retention"`
	// Head is git's commit before the first change.
	Head string `json:"head,omitempty"`
	// GitDir is the [Tree.GitDir] that the command had.
	GitDir string `json:"git_dir,omitempty"`
	// Undoes is the id of the record that this one has put back.
	Undoes string `json:"undoes,omitempty"`
	// Incomplete says why some of the command cannot be undone.
	Incomplete string `json:"incomplete,omitempty"`
	// Ended is false while the command runs, and after a helper was killed meanwhile.
	Ended bool `json:"ended,omitempty"`
	// Summed says that the entries have their sums, and that none is left that changed nothing.
	Summed bool `json:"summed,omitempty"`
	// Shown says that the user has seen the held changes, and Stale that they have changed since.
	Shown bool `json:"shown,omitempty"`
	Stale bool `json:"stale,omitempty"`
}

type line struct {
	Header *Header `json:"header,omitempty"`
	Entry  *Entry  `json:"entry,omitempty"`
}

// A record is one command's folder in the store. The store's lock guards it.
type record struct {
	Header
	dir     string
	entries map[int]*Entry
	last    int
	// applied has each path's latest change on the host, and held its change that waits for the user.
	applied, held map[Name]*Entry

	journal, pack *os.File
	packSize      int64
	// unwritten holds the lines that the next commit appends. lines counts all of the
	// journal's lines.
	unwritten     bytes.Buffer
	lines         int
	hasHeldMarker bool
	// onCommit, if set, is called before each commit.
	onCommit func()
}

func newRecord(dir string) *record {
	return &record{dir: dir, entries: map[int]*Entry{}, applied: map[Name]*Entry{}, held: map[Name]*Entry{}}
}

var errNewer = errors.New("a newer version of fend wrote it")

func readRecord(dir string) (*record, error) {
	file, err := os.Open(filepath.Join(dir, journalFile))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	r := newRecord(dir)
	for lines := bufio.NewReader(file); ; r.lines++ {
		text, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		// The version comes first, since a later format may give the rest other types.
		var version struct{ Header struct{ Format int } }
		if r.lines == 0 && json.Unmarshal(text, &version) == nil && version.Header.Format > format {
			return nil, hint.Wrap(fmt.Errorf("%s has format %d: %w", file.Name(), version.Header.Format, errNewer), "upgrade fend")
		}
		var l line
		switch {
		case json.Unmarshal(text, &l) != nil: // a full disk tore it, and a later line may be whole
		case l.Header != nil:
			r.Header = *l.Header
		case l.Entry != nil && l.Entry.Path.valid() && (l.Entry.From == "" || l.Entry.From.valid()):
			r.entries[l.Entry.N], r.last = l.Entry, max(r.last, l.Entry.N)
		}
	}
	if r.Format == 0 {
		return nil, fmt.Errorf("%s is damaged: %w", file.Name(), os.ErrNotExist)
	}
	for _, e := range r.sorted() {
		r.index(e)
	}
	r.hasHeldMarker = hasHeld(dir)
	return r, nil
}

func hasHeld(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, heldFile))
	return err == nil
}

func (r *record) sorted() []*Entry {
	return slices.SortedFunc(maps.Values(r.entries), func(a, b *Entry) int { return a.N - b.N })
}

func (r *record) index(e *Entry) {
	for state, byPath := range map[State]map[Name]*Entry{Applied: r.applied, Held: r.held} {
		if latest := byPath[e.Path]; e.State == state && e.From == "" && (latest == nil || latest.N <= e.N) {
			byPath[e.Path] = e
		} else if latest == e {
			delete(byPath, e.Path)
		}
	}
	if e.State == "" {
		delete(r.entries, e.N)
	}
}

// put adds an entry, or notes that it has changed. [record.commit] writes it.
func (r *record) put(e *Entry) {
	if e.N == 0 {
		r.last++
		e.N = r.last
	}
	r.entries[e.N] = e
	r.index(e)
	r.append(line{Entry: e})
}

func (r *record) putHeader() { r.append(line{Header: &r.Header}) }

func (r *record) append(l line) {
	_ = json.NewEncoder(&r.unwritten).Encode(l) // neither the types nor a buffer can fail
	r.lines++
}

// commit writes what has changed. That survives a kill, and with [record.sync] a loss of power.
func (r *record) commit() (err error) {
	if r.onCommit != nil {
		r.onCommit()
	}
	if holds := len(r.held) > 0; holds && !r.hasHeldMarker {
		err = os.WriteFile(filepath.Join(r.dir, heldFile), nil, 0o600)
		r.hasHeldMarker = err == nil
	}
	if r.lines > 4*len(r.entries)+10_000 && r.compact() == nil {
		r.unwritten.Reset()
	}
	if r.unwritten.Len() > 0 && err == nil {
		err = r.write()
	}
	if len(r.held) == 0 && r.hasHeldMarker && err == nil {
		r.hasHeldMarker = os.Remove(filepath.Join(r.dir, heldFile)) != nil
	}
	return err
}

func (r *record) write() (err error) {
	if r.journal == nil {
		if r.journal, err = os.OpenFile(filepath.Join(r.dir, journalFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
			return err
		}
		if info, err := r.journal.Stat(); err == nil && info.Size() > 0 {
			_, _ = r.journal.WriteString("\n") // ends a torn line; the write below fails too
		}
	}
	if _, err = r.journal.Write(r.unwritten.Bytes()); err != nil {
		r.journal.Close()
		r.journal = nil
		return err
	}
	r.unwritten.Reset()
	return nil
}

// compact replaces the journal by one with a line for each entry.
func (r *record) compact() error {
	whole := newRecord(r.dir)
	whole.append(line{Header: &r.Header})
	for _, e := range r.sorted() {
		whole.append(line{Entry: e})
	}
	if err := atomicfile.Write(filepath.Join(r.dir, journalFile), whole.unwritten.Bytes()); err != nil {
		return err
	}
	if r.journal != nil {
		r.journal.Close()
	}
	r.journal, r.lines = nil, whole.lines
	return nil
}

// sync commits the record and flushes its files to the disk. It is for data that exists
// nowhere else: held contents, and files that an undo is about to replace.
func (r *record) sync() error {
	err := r.commit()
	names, _ := os.ReadDir(r.dir)
	for _, name := range names {
		if file, failure := os.OpenFile(filepath.Join(r.dir, name.Name()), os.O_WRONLY, 0); failure == nil && name.Name() != heldFile {
			err = errors.Join(err, file.Sync(), file.Close())
		} else if failure == nil {
			file.Close()
		}
	}
	return err
}

// close gives up the record's descriptors. It can still be used.
func (r *record) close() {
	for _, file := range []**os.File{&r.journal, &r.pack} {
		if *file != nil {
			(*file).Close()
			*file = nil
		}
	}
}

// A Set is a copy of a record, for reading.
type Set struct {
	Header
	Running bool
	// Entries are sorted by path.
	Entries []Entry
	// LostHistory says that undo would restore some of git's history.
	LostHistory bool

	dir  string
	tree Tree
}

// Held returns the entries that wait for the user.
func (s *Set) Held() []Entry {
	return slices.DeleteFunc(slices.Clone(s.Entries), func(e Entry) bool { return e.State != Held })
}

// Read returns the contents of one of an entry's versions, of up to 16 MB. The version that
// a command left on the host is not stored, and can be read only while the file is
// unchanged.
func (s *Set) Read(name Name, v Version) (data []byte, err error) {
	switch {
	case !v.hasContents():
		return nil, nil
	case v.Size > maxSummed:
		return nil, ErrTooLarge
	case v.Stored != nil:
		return readAll(openStored(s.dir, v))
	}
	err = s.tree.at(name, func(at dirEntry) error {
		now, err := at.version()
		if err != nil || !newRecord(s.dir).matchesVersion(at, now, v) {
			return errNotSaved
		}
		data, err = readAll(at.contents(now.Stamp))
		return err
	})
	return data, err
}

// Current describes a file of the project as it is now, for [Set.Read].
func (s *Set) Current(name Name) Version { return s.tree.version(name) }
