//go:build linux

package workspace

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/files/ranges"
)

// The filter arbitrates file locks among the sandbox's processes. If the file is on the
// host, the helper takes the same locks there, so that they also exclude the host's
// programs.

const (
	// maxWaiters bounds the lock requests under way. Each keeps a reader's buffers.
	maxWaiters = 1024
	// The helper never blocks on a lock, so a waiter polls it, backing off from firstRetry to lastRetry.
	firstRetry, lastRetry = time.Millisecond, 32 * time.Millisecond
	// releaseDelay is how late the RELEASE request for a file's last close may arrive. The
	// kernel sends it in the background, so the process may have exited by then.
	releaseDelay = 250 * time.Millisecond
)

// locks holds the lock tables of one mount.
type locks struct {
	waiters atomic.Int32
	// inUse counts the handles in byHandle, so that most closes cost one load.
	inUse atomic.Int32

	mu       sync.Mutex
	tables   map[lockKey]*lockTable
	byHandle map[*handle][]*lockTable
	// waits has what each owner of range locks is waiting for.
	waits map[uint64]*conflictingLock
}

// A lockKey names a file and a kind of lock, because flock and range locks never conflict.
// Each hard link has its own node, so locks taken through two links conflict only on the
// host.
type lockKey struct {
	node    *node
	purpose control.OpenHostFile_Purpose
}

// A holder is a lock owner together with the open file that it locked through. The kernel
// does not say whether an owner is a process or an open file, so a lock ends when either of
// them does.
type holder struct {
	owner  uint64
	handle *handle
}

// tableFor returns a table that lasts at least until h is released.
func (l *locks) tableFor(h *handle, in *fuse.LkIn) *lockTable {
	key := lockKey{h.node, control.OpenHostFile_RANGES}
	if in.LkFlags&fuse.LK_FLOCK != 0 {
		key.purpose = control.OpenHostFile_FLOCK
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tables == nil {
		l.tables, l.byHandle, l.waits = map[lockKey]*lockTable{}, map[*handle][]*lockTable{}, map[uint64]*conflictingLock{}
	}
	t := l.tables[key]
	if t == nil {
		t = newLockTable(key)
		l.tables[key] = t
	}
	if !slices.Contains(l.byHandle[h], t) {
		l.byHandle[h] = append(l.byHandle[h], t)
		l.inUse.Store(int32(len(l.byHandle)))
		t.users++
	}
	return t
}

func (l *locks) tablesOf(n *node) (found []*lockTable) {
	if l.inUse.Load() == 0 {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, purpose := range []control.OpenHostFile_Purpose{control.OpenHostFile_RANGES, control.OpenHostFile_FLOCK} {
		if t := l.tables[lockKey{n, purpose}]; t != nil {
			found = append(found, t)
		}
	}
	return found
}

// onLockTable runs act on the table that a request names. act may block: see [device.leaveReaders].
func (f *filter) onLockTable(in *fuse.LkIn, act func(*lockTable, lockRequest) error) fuse.Status {
	defer f.locks.waiters.Add(-1)
	if f.locks.waiters.Add(1) > maxWaiters && in.Lk.Typ != unix.F_UNLCK {
		return fuse.Status(unix.ENOLCK)
	}
	h := f.nodes.handle(in.Fh)
	if h.node == nil {
		return fuse.EBADF
	}
	defer f.leaveReaders()()
	return fuse.ToStatus(act(f.locks.tableFor(h, in), lockRequest{
		holder: holder{in.Owner, h}, pid: in.Lk.Pid, since: time.Now(),
		Lock: ranges.Lock{Start: int64(in.Lk.Start), End: int64(in.Lk.End), Exclusive: in.Lk.Typ == unix.F_WRLCK},
	}))
}

func (f *filter) GetLk(_ <-chan struct{}, in *fuse.LkIn, out *fuse.LkOut) fuse.Status {
	return f.onLockTable(in, func(t *lockTable, asked lockRequest) error {
		found, err := f.testLock(t, asked)
		for found != nil && found.awaitRelease() {
			found, err = f.testLock(t, asked)
		}
		out.Lk = fuse.FileLock{Typ: unix.F_UNLCK}
		if found != nil {
			out.Lk = fuse.FileLock{Typ: unix.F_RDLCK, Start: uint64(found.Start), End: uint64(found.End), Pid: found.pid}
			if found.Exclusive {
				out.Lk.Typ = unix.F_WRLCK
			}
		}
		return err
	})
}

func (f *filter) SetLk(_ <-chan struct{}, in *fuse.LkIn) fuse.Status {
	return f.onLockTable(in, func(t *lockTable, asked lockRequest) error {
		if in.Lk.Typ == unix.F_UNLCK {
			return f.unlock(t, asked.Lock, asked.sameOwner(t))
		}
		for {
			found, err := f.tryLock(t, asked)
			if found == nil {
				return err
			}
			if !found.awaitRelease() {
				return unix.EAGAIN
			}
		}
	})
}

func (f *filter) SetLkw(cancel <-chan struct{}, in *fuse.LkIn) fuse.Status {
	if in.Lk.Typ == unix.F_UNLCK {
		return f.SetLk(cancel, in)
	}
	return f.onLockTable(in, func(t *lockTable, asked lockRequest) error {
		for pause := firstRetry; ; pause = min(2*pause, lastRetry) {
			found, err := f.tryLock(t, asked)
			if found == nil {
				return err
			}
			var retry <-chan time.Time
			if found.onHost() {
				retry = time.After(pause + time.Duration(f.locks.waiters.Load())*firstRetry)
			}
			if err := f.awaitChange(t, asked, found, cancel, retry); err != nil {
				return err
			}
		}
	})
}

func (f *filter) awaitChange(t *lockTable, asked lockRequest, found *conflictingLock, cancel <-chan struct{}, retry <-chan time.Time) error {
	if t.key.purpose == control.OpenHostFile_RANGES && !found.onHost() {
		if !f.locks.startWaiting(asked.owner, found) {
			return unix.EDEADLK
		}
		defer f.locks.stopWaiting(asked.owner, found)
	}
	select {
	case <-found.changed:
	case <-retry:
	case <-cancel:
		return unix.EINTR
	}
	return nil
}

// startWaiting records that owner waits for the lock found. It reports false for a deadlock:
// the owner of found is already waiting for owner, directly or through others.
func (l *locks) startWaiting(owner uint64, found *conflictingLock) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for next, steps := found, 0; next != nil && next.current() && steps <= len(l.waits); next, steps = l.waits[next.owner], steps+1 {
		if next.owner == owner {
			return false
		}
	}
	l.waits[owner] = found
	return true
}

func (l *locks) stopWaiting(owner uint64, found *conflictingLock) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waits[owner] == found {
		delete(l.waits, owner)
	}
}

// Flush comes with each close, which ends all of that process's range locks on the file.
func (f *filter) Flush(_ <-chan struct{}, in *fuse.FlushIn) fuse.Status {
	h := f.nodes.handle(in.Fh)
	tables := f.locks.tablesOf(h.node)
	if len(tables) == 0 {
		return fuse.OK
	}
	defer f.leaveReaders()()
	var err error
	for _, t := range tables {
		t.closing(h)
		if t.key.purpose == control.OpenHostFile_RANGES {
			err = errors.Join(err, f.unlock(t, ranges.Whole, func(by holder) bool { return by.owner == in.LockOwner }))
		}
	}
	if err != nil {
		return fuse.EIO
	}
	return fuse.OK
}

// skipsFlush reports whether closing the file needs no FLUSH request, which saves a round
// trip. That is so for a file without locks that is read-only, or write-only in
// node_modules: neither can have mapped pages to write. A lock that is taken later ends with
// the last close of the open file.
func (f *filter) skipsFlush(o *opening) bool {
	return (!o.writable || o.at.packages != nil && !o.mapsWritably) && len(f.locks.tablesOf(o.node)) == 0
}

// releaseLocks ends the locks that were taken through h, in the background. The kernel
// allows only a few background requests, and a RELEASE that waited could block the page
// writes that unlocking needs.
func (f *filter) releaseLocks(h *handle) {
	if f.locks.inUse.Load() == 0 {
		return
	}
	f.locks.mu.Lock()
	defer f.locks.mu.Unlock()
	if tables := f.locks.byHandle[h]; len(tables) > 0 {
		go f.leaveTables(h, tables)
	}
}

func (f *filter) leaveTables(h *handle, tables []*lockTable) {
	l := &f.locks
	for _, t := range tables {
		_ = f.unlock(t, ranges.Whole, func(by holder) bool { return by.handle == h }) // closing the host's file unlocks it too
	}
	l.mu.Lock()
	var unused []*lockTable
	for _, t := range tables {
		if t.users--; t.users == 0 {
			delete(l.tables, t.key)
			unused = append(unused, t)
		}
	}
	delete(l.byHandle, h)
	l.inUse.Store(int32(len(l.byHandle)))
	l.mu.Unlock()
	for _, t := range unused {
		t.mu.Lock()
		t.host.close()
		t.mu.Unlock()
	}
}

// endLocks ends a command's locks, so that they are gone before its exit is reported.
func (f *filter) endLocks(c *Command) {
	if f.locks.inUse.Load() == 0 {
		return
	}
	f.locks.mu.Lock()
	tables := slices.Collect(maps.Values(f.locks.tables))
	f.locks.mu.Unlock()
	for _, t := range tables {
		_ = f.unlock(t, ranges.Whole, func(by holder) bool { return by.handle.opener.Command == c }) // the releases follow
	}
}
