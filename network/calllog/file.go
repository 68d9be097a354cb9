package calllog

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"runtime/debug"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
)

const (
	// formatVersion is stored in decimal under versionKey in metaBucket.
	formatVersion = 1
	// pageSize is fixed, since bbolt's default on a Mac is 16 KiB, which would write four
	// times as much for each batch.
	pageSize = 4096
)

var (
	metaBucket     = []byte("meta")
	versionKey     = []byte("version")
	projectsBucket = []byte("projects")

	errDamaged = errors.New("damaged")
	errNewer   = errors.New("written by a newer fend")
)

// A file is the bbolt database, replaced by a fresh one when it proves damaged.
type file struct {
	path   string
	logger *slog.Logger
	now    func() time.Time
	// setAsideAs is the path of the latest damaged file.
	setAsideAs atomic.Pointer[string]

	// mu admits one transaction at a time. A panic can leave bbolt's own locks
	// held, and a second transaction would wait for them for ever.
	mu          sync.Mutex
	db          *bolt.DB // nil while the disk has no room for a new file
	handle      *os.File // the descriptor under db
	locksLeaked bool     // db holds locks that it will never release
	closed      bool

	eviction *time.Timer // nil unless one is due
}

// transact runs fn on the bucket of projects. If that meets damage, the file is
// set aside, the error is errDamaged, and the next transaction finds a fresh one.
func (f *file) transact(writable bool, fn func(projects *bolt.Bucket) error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return ErrClosed
	}
	defer f.used()
	err := catchFaults(func() error {
		if f.db == nil {
			if err := f.open(); err != nil {
				return err
			}
		}
		return f.inTx(writable, func(tx *bolt.Tx) error {
			projects := tx.Bucket(projectsBucket)
			if projects == nil {
				return fmt.Errorf("%w: it has no list of projects", errDamaged)
			}
			return fn(projects)
		})
	})
	switch {
	case errors.Is(err, errDamaged):
		return f.setAside(err)
	case errors.Is(err, bolterrors.ErrInvalidMapping):
		return errors.Join(err, f.release())
	}
	return err
}

// catchFaults turns each way in which bbolt fails on a corrupt page into errDamaged: a
// panic, a read outside its mapping, or a value where a bucket belongs.
func catchFaults(fn func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", errDamaged, cause)
		}
	}()
	if err = fn(); errors.Is(err, bolterrors.ErrIncompatibleValue) {
		return fmt.Errorf("%w: %w", errDamaged, err)
	}
	return err
}

// inTx stands in for bbolt's Update, which after a panic rereads the file, and
// can panic again with its lock held.
func (f *file) inTx(writable bool, fn func(*bolt.Tx) error) error {
	f.locksLeaked = true
	tx, err := f.db.Begin(writable)
	f.locksLeaked = false
	if err != nil {
		return err
	}
	defer func() {
		f.locksLeaked = true
		_ = tx.Rollback() // fails only after a commit
		f.locksLeaked = false
	}()
	if err := fn(tx); err != nil || !writable {
		return err
	}
	return tx.Commit()
}

func (f *file) open() error {
	info, err := os.Stat(f.path)
	if errors.Is(err, fs.ErrNotExist) || (err == nil && info.Size() == 0) {
		return f.create()
	}
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return errors.New("not a regular file")
	}
	// Look before writing: merely opening a file for writing may change it.
	if err := f.attach(f.path, true); err != nil {
		return err
	}
	if err := errors.Join(f.inTx(false, func(tx *bolt.Tx) error { return inspect(tx, info.Size()) }), f.release()); err != nil {
		return err
	}
	if err := os.Chmod(f.path, 0o600); err != nil {
		return err
	}
	return f.attach(f.path, false)
}

func inspect(tx *bolt.Tx, size int64) error {
	var version int
	if meta := tx.Bucket(metaBucket); meta != nil {
		version, _ = strconv.Atoi(string(meta.Get(versionKey))) // zero is refused below
	}
	switch {
	case version > formatVersion:
		return fmt.Errorf("%w (format %d; this one reads %d)", errNewer, version, formatVersion)
	case version != formatVersion:
		return fmt.Errorf("%w: it has no format version", errDamaged)
	case size < tx.Size():
		return fmt.Errorf("%w: it was cut short", errDamaged)
	}
	return nil
}

// create builds the file under another name, so that a crash or a full disk
// leaves nothing that would be taken for damage.
func (f *file) create() error {
	draft := f.path + ".new"
	if err := os.Remove(draft); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	err := f.attach(draft, false)
	if err == nil {
		err = f.inTx(true, format)
	}
	if err == nil {
		err = os.Rename(draft, f.path)
	}
	if err != nil {
		_ = f.release()
		_ = os.Remove(draft)
	}
	return err
}

func format(tx *bolt.Tx) error {
	if _, err := tx.CreateBucket(projectsBucket); err != nil {
		return err
	}
	meta, err := tx.CreateBucket(metaBucket)
	if err != nil {
		return err
	}
	return meta.Put(versionKey, []byte(strconv.Itoa(formatVersion)))
}

func (f *file) attach(path string, readOnly bool) error {
	db, err := bolt.Open(path, 0o600, &bolt.Options{
		ReadOnly: readOnly,
		Timeout:  time.Second,
		PageSize: pageSize,
		// Grow the file by plain writes. bbolt's own growth adds 16 MiB at a time, and hides
		// the errno of a full disk.
		NoGrowSync:   true,
		NoStatistics: true,
		FreelistType: bolt.FreelistMapType,
		OpenFile: func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
			f.handle, err = os.OpenFile(name, flag, mode)
			return f.handle, err
		},
	})
	_, fromSystem := errors.AsType[syscall.Errno](err)
	switch {
	case err == nil:
		f.db = db
		return nil
	case errors.Is(err, bolterrors.ErrVersionMismatch):
		return errNewer
	case fromSystem, errors.Is(err, bolterrors.ErrTimeout):
		return err
	}
	return fmt.Errorf("%w: %w", errDamaged, err)
}

// release closes the database. After a panic it may have only the descriptor to
// close, and the mapping stays until the process ends.
func (f *file) release() (err error) {
	if f.db != nil && !f.locksLeaked {
		err = f.db.Close()
	} else if f.handle != nil {
		_ = f.handle.Close() // a failed bolt.Open has closed it already
	}
	f.db, f.handle, f.locksLeaked = nil, nil, false
	return err
}

func (f *file) setAside(cause error) error {
	_ = f.release() // the file is damaged already
	stem := f.path + ".damaged-" + f.now().UTC().Format("20060102-150405")
	aside := stem
	for n := 2; exists(aside); n++ {
		aside = stem + "-" + strconv.Itoa(n)
	}
	if err := os.Rename(f.path, aside); err != nil {
		return fmt.Errorf("set the damaged file aside: %w", err)
	}
	f.logger.Warn("set a damaged call log aside", "path", aside, "reason", cause)
	f.setAsideAs.Store(&aside)
	return hint.Wrap(fmt.Errorf("%w, and is kept as %s", errDamaged, aside), "a new log has been started; run the command again")
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func (f *file) close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	if f.eviction != nil {
		f.eviction.Stop()
	}
	return f.release()
}

func isDiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG)
}

// explain names the file in err, and adds the remedy.
func (f *file) explain(err error) error {
	if err == nil {
		return nil
	}
	err = fmt.Errorf("call log %s: %w", f.path, err)
	switch {
	case errors.Is(err, errDamaged), errors.Is(err, ErrClosed):
		return err
	case errors.Is(err, errNewer):
		return hint.Wrap(err, "upgrade fend, or move the file away to start a new log")
	case errors.Is(err, bolterrors.ErrTimeout):
		return hint.Wrap(err, facts.StopOtherHelper)
	case isDiskFull(err):
		return hint.Wrap(err, "free some space on that disk")
	}
	return hint.Wrap(err, "check that the file and its folder are yours to write, or move the file away to start a new log")
}
