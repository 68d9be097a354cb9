package locks

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/files/ranges"
)

var errBusy = errors.New("another program holds the lock")

// A file is open for one purpose. Its range locks are open file description (OFD)
// locks: those of a process would be shared by all sandboxes, and dropped whenever
// the helper closed any other descriptor of the file.
type file struct {
	*os.File
	root *os.Root
	// name is below root, and path is as the user knows it.
	name, path string
	purpose    control.OpenHostFile_Purpose
	writable   bool
	held       ranges.Set
	// reminder is set while the whole file is locked because its users share memory.
	reminder *time.Timer
}

// openModes are tried in order. A descriptor for flock is read-only where it can
// be, since a script that locks itself could not be run while it is open for writing.
var openModes = map[control.OpenHostFile_Purpose][]int{
	control.OpenHostFile_RANGES: {os.O_RDWR, os.O_RDONLY, os.O_WRONLY},
	control.OpenHostFile_FLOCK:  {os.O_RDONLY, os.O_WRONLY},
	control.OpenHostFile_APPEND: {os.O_WRONLY | os.O_APPEND},
}

func (f *file) open() error {
	// Opening a FIFO or a device would itself act on it.
	named, err := f.root.Lstat(f.name)
	if err != nil || !named.Mode().IsRegular() {
		return fs.ErrInvalid
	}
	for _, mode := range openModes[f.purpose] {
		opened, err := f.root.OpenFile(f.name, mode|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
		if err != nil {
			continue
		}
		if info, err := opened.Stat(); err != nil || !info.Mode().IsRegular() || !os.SameFile(named, info) {
			opened.Close()
			break
		}
		f.File, f.writable = opened, mode != os.O_RDONLY
		return nil
	}
	return fs.ErrInvalid
}

// close unlocks explicitly, because a child process that the helper is starting briefly
// shares the descriptor, and would keep the lock.
func (f *file) close() {
	if f.purpose == control.OpenHostFile_FLOCK {
		_ = f.flock(control.FileLock_UNLOCKED) // closing is the fallback
	} else if len(f.held) > 0 {
		_ = f.unlock(ranges.Whole)
	}
	f.Close()
}

func busyIfRefused(err error) error {
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		return errBusy
	}
	return err
}

func (f *file) flock(mode control.FileLock_Mode) error {
	how := unix.LOCK_UN
	switch mode {
	case control.FileLock_SHARED:
		how = unix.LOCK_SH
	case control.FileLock_EXCLUSIVE:
		how = unix.LOCK_EX
	case control.FileLock_UNLOCKED:
	}
	return busyIfRefused(unix.Flock(int(f.Fd()), how|unix.LOCK_NB))
}

func rangeOf(l *control.FileLock) (ranges.Lock, error) {
	if l.GetStart() < 0 || l.GetEnd() < l.GetStart() {
		return ranges.Lock{}, errBadRequest
	}
	return ranges.Lock{Start: l.GetStart(), End: l.GetEnd(), Exclusive: l.GetMode() == control.FileLock_EXCLUSIVE}, nil
}

func forFcntl(l ranges.Lock) *unix.Flock_t {
	arg := &unix.Flock_t{Type: unix.F_RDLCK, Start: l.Start}
	if l.Exclusive {
		arg.Type = unix.F_WRLCK
	}
	if l.End != math.MaxInt64 {
		arg.Len = l.End - l.Start + 1
	}
	return arg
}

func (f *file) lock(l ranges.Lock) error { return f.change(forFcntl(l), f.held.With(l)) }

func (f *file) unlock(l ranges.Lock) error {
	arg := forFcntl(l)
	arg.Type = unix.F_UNLCK
	err := f.change(arg, f.held.Without(l))
	if len(f.held) == 0 && f.reminder != nil {
		f.reminder.Stop()
		f.reminder = nil
	}
	return err
}

// change applies a lock or an unlock. It limits the number of ranges, since each takes
// memory in the host's kernel.
func (f *file) change(arg *unix.Flock_t, result ranges.Set) error {
	if len(result) > ranges.MaxLocks {
		return errBadRequest
	}
	err := unix.FcntlFlock(f.Fd(), setOFDLock, arg)
	if err == nil {
		f.held = result
	}
	return busyIfRefused(err)
}

// test returns nil if no other program's lock conflicts.
func (f *file) test(asked *control.FileLock) (*control.FileLock, error) {
	l, err := rangeOf(asked)
	if err != nil {
		return nil, err
	}
	arg := forFcntl(l)
	if err := unix.FcntlFlock(f.Fd(), getOFDLock, arg); err != nil || arg.Type == unix.F_UNLCK {
		return nil, err
	}
	conflict := &control.FileLock{Mode: control.FileLock_SHARED, Start: arg.Start, End: math.MaxInt64}
	if arg.Type == unix.F_WRLCK {
		conflict.Mode = control.FileLock_EXCLUSIVE
	}
	if arg.Len > 0 {
		conflict.End = arg.Start + arg.Len - 1
	}
	return conflict, nil
}

// InUse reports whether any program, on the host or in a sandbox, has a range lock in
// a file. One that has a database open in WAL mode, or is in a transaction, does.
func InUse(opened *os.File) bool {
	arg := forFcntl(ranges.Whole)
	return unix.FcntlFlock(opened.Fd(), getOFDLock, arg) == nil && arg.Type != unix.F_UNLCK
}
