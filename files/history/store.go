package history

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
)

// A Keeper opens stores, and gives all users of one store the same lock. Its zero value is ready.
type Keeper struct {
	// Changed, if set, is called when some store's [Store.Summaries] may have changed. It must not block.
	Changed func()

	mu     sync.Mutex
	stores map[string]*storeState
}

type storeState struct {
	sync.Mutex
	// running has the records that commands are adding to, by their folders.
	running map[string]*Recording
	// summaries is a cache, by the same key.
	summaries map[string]Summary
}

// A Project says where a history is, and how much of it is kept.
type Project struct {
	Tree
	// Dir is the store's folder. It is made with the first record.
	Dir string
	// Limit, in bytes, bounds what is saved for undo, and apart from that what is held.
	Limit     int64
	Retention time.Duration
	// Head returns git's current commit, or nothing.
	Head func() string
}

// A Store is one project's history.
type Store struct {
	Project
	*storeState
	keeper *Keeper
}

// Open returns a project's store. It does no I/O.
func (k *Keeper) Open(p Project) *Store {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.stores == nil {
		k.stores = map[string]*storeState{}
	}
	if k.stores[p.Dir] == nil {
		k.stores[p.Dir] = &storeState{running: map[string]*Recording{}, summaries: map[string]Summary{}}
	}
	return &Store{p, k.stores[p.Dir], k}
}

// folders returns the records' folders, newest first. Each is named TIME-ID.
func (s *Store) folders() (dirs []string) {
	entries, _ := os.ReadDir(s.Dir) // there is none before the first record
	for _, entry := range slices.Backward(entries) {
		if _, id := parseFolder(entry.Name()); id != "" {
			dirs = append(dirs, filepath.Join(s.Dir, entry.Name()))
		}
	}
	return dirs
}

func parseFolder(dir string) (created time.Time, id string) {
	digits, id, _ := strings.Cut(filepath.Base(dir), "-")
	nanoseconds, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return created, ""
	}
	return time.Unix(0, nanoseconds), id
}

// create starts a record. Records are ordered by their commands' first changes.
func (s *Store) create(h Header) (*record, error) {
	dirs, now := s.folders(), time.Now()
	for h.ID == "" || slices.ContainsFunc(dirs, func(dir string) bool { return strings.HasSuffix(dir, "-"+h.ID) }) {
		h.ID = strings.ToLower(rand.Text()[:4])
	}
	// The clock may have been set back.
	if len(dirs) > 0 {
		if newest, _ := parseFolder(dirs[0]); !now.After(newest) {
			now = newest.Add(1)
		}
	}
	r := newRecord(filepath.Join(s.Dir, fmt.Sprintf("%020d-%s", now.UnixNano(), h.ID)))
	if err := os.MkdirAll(r.dir, 0o700); err != nil {
		return nil, err
	}
	s.invalidateSummaryOnCommit(r)
	r.Header = h
	r.Format, r.Head, r.GitDir, r.Retention = format, s.Head(), s.GitDir, s.Retention
	r.putHeader()
	return r, r.commit()
}

// load reads a record, and finishes it if a killed helper left it unfinished. The caller
// releases it.
func (s *Store) load(dir string) (*record, error) {
	if running := s.running[dir]; running != nil {
		return running.record, nil
	}
	r, err := readRecord(dir)
	if err != nil {
		return nil, err
	}
	s.invalidateSummaryOnCommit(r)
	if !r.Ended {
		if info, err := os.Stat(filepath.Join(dir, journalFile)); err == nil {
			s.recoverEnd(r, info.ModTime(), info.ModTime().Add(maxReportDelay))
		}
	}
	if !r.Summed {
		s.addSums(r)
	}
	return r, nil
}

func (s *Store) release(r *record) {
	if s.running[r.dir] == nil {
		r.close()
	}
}

// each calls visit with the records, newest first, until it returns false.
func (s *Store) each(wanted func(dir string) bool, visit func(*record) bool) error {
	for _, dir := range s.folders() {
		if !wanted(dir) {
			continue
		}
		r, err := s.load(dir)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		more := visit(r)
		if s.release(r); !more {
			break
		}
	}
	return nil
}

func (s *Store) snapshot(r *record) *Set {
	set := &Set{Header: r.Header, Running: s.running[r.dir] != nil, dir: r.dir, tree: s.Tree}
	for _, e := range r.sorted() {
		if e.isVisible() {
			set.Entries = append(set.Entries, *e)
		}
		set.LostHistory = set.LostHistory || e.Lost && e.State == Applied
	}
	slices.SortStableFunc(set.Entries, func(a, b Entry) int { return cmp.Compare(a.Path, b.Path) })
	return set
}

// List calls visit with each command that has changed files, newest first. It holds no lock meanwhile.
func (s *Store) List(visit func(*Set) error) error {
	for _, dir := range s.folders() {
		var set *Set
		s.Lock()
		err := s.each(func(other string) bool { return other == dir }, func(r *record) bool {
			set = s.snapshot(r)
			return false
		})
		s.Unlock()
		if err == nil && set != nil && (len(set.Entries) > 0 || set.LostHistory) {
			err = visit(set)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ErrNone means that no command has such changes.
var ErrNone = errors.New("no such changes")

// find returns the record with the id, or without one the newest that has an entry in that state.
func (s *Store) find(id string, state State) (found *record, err error) {
	err = s.each(func(dir string) bool {
		_, its := parseFolder(dir)
		return its == strings.ToLower(id) || id == "" && (state != Held || hasHeld(dir))
	}, func(r *record) bool {
		for _, e := range r.entries {
			if e.isVisible() && state == "" || (e.isVisible() || e.Lost) && (id != "" || e.State == state) {
				found = r
			}
		}
		return found == nil
	})
	switch {
	case err != nil || found != nil:
		return found, err
	case id != "":
		err := fmt.Errorf("this project has no changes with the id %q", safetext.Line(id, 40))
		return nil, hint.Wrap(err, facts.ListKeptChanges)
	}
	return nil, ErrNone
}

// Show returns the command with the id. Without one, that is the newest that has
// held changes, else the newest. If its held changes then change, they cannot be
// applied until they have been shown again.
func (s *Store) Show(id string) (*Set, error) {
	s.Lock()
	defer s.Unlock()
	r, err := s.find(id, Held)
	if errors.Is(err, ErrNone) {
		r, err = s.find(id, "")
	}
	if err != nil {
		return nil, err
	}
	defer s.release(r)
	s.markShown(r)
	return s.snapshot(r), nil
}

func (s *Store) markShown(r *record) {
	if len(r.held) > 0 && (r.Stale || !r.Shown && !r.Ended) {
		r.Shown, r.Stale = true, false
		r.putHeader()
		_ = r.commit() // it matters only while the command runs, and then the record is in memory
	}
}

// Expire deletes the records that are past the store's retention, and past the one that they were made with.
func (s *Store) Expire(now time.Time) error {
	s.Lock()
	defer s.Unlock()
	var failure error
	for _, dir := range s.folders() {
		if created, _ := parseFolder(dir); s.running[dir] != nil || hasHeld(dir) || now.Sub(created) < s.Retention {
			continue
		}
		if r, err := readRecord(dir); err == nil && now.After(r.Time.Add(r.Retention)) {
			failure = errors.Join(failure, os.RemoveAll(dir))
			s.keeper.notifyChanged()
		}
	}
	return failure
}

// prune deletes the records that are past the retention, and then the oldest until the rest
// fit the limit. It keeps records made since keepSince, so that a command never evicts its
// own, and records with held changes, which exist nowhere else.
func (s *Store) prune(keepSince time.Time) (err error) {
	dirs := slices.DeleteFunc(s.folders(), hasHeld)
	sizes, total := map[string]int64{}, int64(0)
	for _, dir := range dirs {
		sizes[dir] = sizeOf(dir)
		total += sizes[dir]
	}
	for _, dir := range slices.Backward(dirs) {
		if created, _ := parseFolder(dir); s.running[dir] != nil || !created.Before(keepSince) {
			continue
		}
		info, missing := os.Stat(filepath.Join(dir, journalFile))
		if missing == nil && time.Since(info.ModTime()) <= s.Retention && total <= s.Limit {
			continue
		}
		if _, failure := readRecord(dir); !errors.Is(failure, errNewer) {
			err, total = errors.Join(err, os.RemoveAll(dir)), total-sizes[dir]
		}
	}
	return err
}

// heldSize returns how many bytes the commands that have ended hold.
func (s *Store) heldSize() (size int64) {
	_ = s.each(func(dir string) bool { return s.running[dir] == nil && hasHeld(dir) }, func(r *record) bool {
		for _, e := range r.held {
			size += e.After.Size
		}
		return true
	}) // a newer record is not this version's to count
	return size
}

func sizeOf(dir string) (size int64) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			size += info.Size()
		}
	}
	return size
}
