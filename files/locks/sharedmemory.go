package locks

import (
	"encoding/binary"
	"errors"
	"strings"
	"time"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/files/ranges"
	"github.com/fend-dev/fend/internal/facts"
)

// Some databases, such as SQLite in WAL mode, coordinate their processes through a
// memory-mapped file. The sandbox and the host do not share that memory, so only one side
// may have such a database open. Each process holds a shared lock while it has the database
// open. fend recognizes that lock, and takes an exclusive lock on the whole file instead.

const (
	// SQLite's readers lock these bytes of the database. A reader that cannot get the lock
	// reports "database is locked" before it has touched any file.
	sqliteReadersStart = 1<<30 + 2
	sqliteReadersEnd   = sqliteReadersStart + 509
	// sqliteIndexByte is locked by each user of the -shm file. A process that cannot lock it
	// retries for ten seconds, so this is only the fallback for an encrypted header.
	sqliteIndexByte = 128
	sqliteMagic     = "SQLite format 3\x00"
	// The header has sqliteWALVersion at sqliteVersionAt in WAL mode.
	sqliteVersionAt  = 19
	sqliteWALVersion = 2
	// lmdbMagic starts LMDB's lock file, whose users lock its first byte.
	lmdbMagic = 0xBEEFC0DE
)

// A database is one whose users share memory.
type database struct {
	path string
	kind databaseKind
}

type databaseKind uint8

const (
	sqliteWAL databaseKind = iota
	lmdb
)

// sharesMemory reports whether l is how a process joins the users of such a database.
func (f *file) sharesMemory(l ranges.Lock) (_ database, shares bool) {
	var header [sqliteVersionAt + 1]byte
	switch {
	case l.Start == sqliteReadersStart && l.End == sqliteReadersEnd:
		_, _ = f.ReadAt(header[:], 0) // a short file matches nothing
		if strings.HasPrefix(string(header[:]), sqliteMagic) && header[sqliteVersionAt] == sqliteWALVersion {
			return database{f.path, sqliteWAL}, true
		}
		// SQLite uses WAL mode whenever a -wal file exists, whatever the header says.
		_, err := f.root.Lstat(f.name + "-wal")
		return database{f.path, sqliteWAL}, err == nil
	case l.Start == sqliteIndexByte && l.End == sqliteIndexByte:
		path, isIndex := strings.CutSuffix(f.path, "-shm")
		return database{path, sqliteWAL}, isIndex
	case l.Start == 0 && l.End == 0:
		_, _ = f.ReadAt(header[:4], 0)
		return database{f.path, lmdb}, binary.NativeEndian.Uint32(header[:]) == lmdbMagic
	}
	return database{}, false
}

// set takes, changes or releases a range lock, and reports whether it took the whole file in its place.
func (s *Server) set(f *file, asked *control.FileLock, commandID string) (whole bool, err error) {
	l, err := rangeOf(asked)
	if err != nil {
		return false, err
	}
	if asked.GetMode() == control.FileLock_UNLOCKED {
		return false, f.unlock(l)
	}
	// Lock before reading the header, or a host program could switch the journal mode in between.
	before := f.held.Within(l)
	if err := f.lock(l); err != nil {
		return false, err
	}
	db, shares := f.sharesMemory(l)
	if !shares || !f.writable { // a read-only SQLite database is left to the lock on its -shm file
		return false, nil
	}
	if err = f.lock(ranges.Whole); err == nil {
		if f.reminder == nil {
			notice := facts.DatabaseOpenInSandbox{Database: db.describe()}
			f.reminder = time.AfterFunc(remindAfter, func() { s.notices.send(commandID, notice) })
		}
		return true, nil
	}
	if errors.Is(err, errBusy) {
		s.notices.send(commandID, facts.DatabaseOpenOnHost{Database: db.describe()})
	}
	return false, errors.Join(err, f.restore(l, before))
}

// restore undoes the lock l. before is what the file held in those bytes.
func (f *file) restore(l ranges.Lock, before ranges.Set) (err error) {
	added := ranges.Set{l}
	for _, held := range before {
		added, err = added.Without(held), errors.Join(err, f.lock(held))
	}
	for _, part := range added {
		err = errors.Join(err, f.unlock(part))
	}
	return err
}
