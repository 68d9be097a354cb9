package locks

import (
	"encoding/binary"
	"errors"
	"strings"
	"time"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/files/ranges"
)

// The processes that use some databases also map one file, and talk through that
// memory. A map in the sandbox and one on the host are not the same memory, so
// only one side may have such a database open. Each process holds a shared lock
// for as long as it has, and the sandbox takes that lock as an exclusive one.

const (
	// SQLite's readers lock these bytes of the database. One that cannot reports
	// "database is locked", before it has touched any file.
	sqliteReadersStart = 1<<30 + 2
	sqliteReadersEnd   = sqliteReadersStart + 509
	// sqliteIndexByte is locked by each user of the -shm file. One that cannot lock
	// it tries for ten seconds, so this is only for where the header is encrypted.
	sqliteIndexByte = 128
	sqliteMagic     = "SQLite format 3\x00"
	// The header has sqliteWALVersion at sqliteVersionAt in WAL mode.
	sqliteVersionAt  = 19
	sqliteWALVersion = 2
	// lmdbMagic starts LMDB's lock file, whose users lock its first byte.
	lmdbMagic = 0xBEEFC0DE
)

// A database is one whose users share memory.
type database struct{ path, kind string }

const (
	sqliteWAL = "an SQLite database in WAL mode"
	lmdb      = "the lock file of an LMDB database"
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
		// SQLite uses a log that is there, whatever the header says.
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
	// Without the lock, a program on the host could still change the file's mode.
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
			f.reminder = time.AfterFunc(remindAfter, func() { s.notices.tell(commandID, db.keptFromHost()) })
		}
		return true, nil
	}
	if errors.Is(err, errBusy) {
		s.notices.tell(commandID, db.openOnHost())
	}
	return false, errors.Join(err, f.restore(l, before))
}

// restore takes back the lock l, in whose bytes the file had before.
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
