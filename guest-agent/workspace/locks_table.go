//go:build linux

package workspace

import (
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/files/ranges"
)

// A lockTable has the locks of one kind on one file.
type lockTable struct {
	key lockKey
	// users counts the handles that have used the table. It is guarded by the mutex of [locks].
	users int

	// mu is held while the host answers, and while the filter's caches are dropped.
	mu   sync.Mutex
	held map[holder]*holding
	// changed is closed, and replaced, when a lock has become weaker or has ended.
	changed chan struct{}
	host    hostFile
	// onHost is the ranges that the helper has locked. whole says that the helper has locked
	// the whole file, and keeps it locked until held is empty.
	onHost ranges.Set
	whole  bool
}

type holding struct {
	ranges.Set
	pid uint32
	// closed is when a descriptor of the open file was last closed.
	closed time.Time
}

func newLockTable(key lockKey) *lockTable {
	return &lockTable{key: key, held: map[holder]*holding{}, changed: make(chan struct{})}
}

type lockRequest struct {
	ranges.Lock
	holder
	pid uint32
	// since is when the request came.
	since time.Time
}

// sameOwner returns a test for the requester's own locks. A flock's owner is the address of
// an open file, which the kernel may reuse before the RELEASE arrives, so the handle must
// match too.
func (r lockRequest) sameOwner(t *lockTable) func(holder) bool {
	return func(by holder) bool {
		return by.owner == r.owner && (by.handle == r.handle || t.key.purpose == control.OpenHostFile_RANGES)
	}
}

// A conflictingLock is a lock that blocks a request. If a program on the host has it, its holder is zero.
type conflictingLock struct {
	lockRequest
	changed <-chan struct{}
	// releasedBy is when the lock will have ended, if its file has just been closed for the last time.
	releasedBy time.Time
}

func (o *conflictingLock) onHost() bool { return o.handle == nil }

// current reports whether the lock is known to be still held.
func (o *conflictingLock) current() bool {
	select {
	case <-o.changed:
		return false
	default:
		return true
	}
}

// awaitRelease waits for a release that may be on its way, and reports whether to look again.
func (o *conflictingLock) awaitRelease() bool {
	left := time.Until(o.releasedBy)
	if left <= 0 {
		return false
	}
	select {
	case <-o.changed:
		return true
	case <-time.After(left):
		return false
	}
}

// closing notes that h may be about to be released.
func (t *lockTable) closing(h *handle) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for by, held := range t.held {
		if by.handle == h {
			held.closed = time.Now()
		}
	}
}

// conflict returns a lock of another owner in the sandbox, or nil. The caller holds mu.
func (t *lockTable) conflict(asked lockRequest) *conflictingLock {
	own := asked.sameOwner(t)
	for by, held := range t.held {
		if at := slices.IndexFunc(held.Set, asked.Conflicts); at >= 0 && !own(by) {
			closed := held.closed
			if by.handle.noFlush {
				closed = asked.since
			}
			return &conflictingLock{lockRequest{Lock: held.Set[at], holder: by, pid: held.pid}, t.changed, closed.Add(releaseDelay)}
		}
	}
	return nil
}

// remove takes the bytes of l from the holders that match. The caller holds mu.
func (t *lockTable) remove(l ranges.Lock, matches func(holder) bool) (removed ranges.Set) {
	for by, held := range t.held {
		if !matches(by) {
			continue
		}
		removed = append(removed, held.Within(l)...)
		if held.Set = held.Without(l); len(held.Set) == 0 {
			delete(t.held, by)
		}
	}
	if len(removed) > 0 {
		close(t.changed)
		t.changed = make(chan struct{})
	}
	return removed
}

// needsHostLock reports whether a lock must also be taken on the host, and if so has the
// helper open the file. The caller holds mu.
func (f *filter) needsHostLock(t *lockTable, h *handle) (asks bool, _ error) {
	switch err := h.use(func(fd int) error {
		if asks = h.onHost && !t.whole; !asks {
			return nil
		}
		return f.openOnHost(&t.host, h.node, fd, t.key.purpose)
	}); {
	case errors.Is(err, errRemoved):
		return false, nil
	case err != nil:
		return false, unix.ENOLCK
	}
	return asks, nil
}

func (f *filter) testLock(t *lockTable, asked lockRequest) (*conflictingLock, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if found := t.conflict(asked); found != nil {
		return found, nil
	}
	if asks, err := f.needsHostLock(t, asked.handle); !asks {
		return nil, err
	}
	answer, err := t.host.ask(&control.LockRequest{Request: &control.LockRequest_Test{Test: lockMessage(asked.Lock)}})
	if err != nil {
		return nil, unix.ENOLCK
	}
	found := answer.GetConflict()
	if found == nil {
		return nil, nil
	}
	l := ranges.Lock{Start: found.GetStart(), End: found.GetEnd(), Exclusive: found.GetMode() == control.FileLock_EXCLUSIVE}
	return &conflictingLock{lockRequest: lockRequest{Lock: l}, changed: t.changed}, nil
}

// tryLock takes a lock, or returns what is in its way.
func (f *filter) tryLock(t *lockTable, asked lockRequest) (*conflictingLock, error) {
	own := asked.sameOwner(t)
	t.mu.Lock()
	defer t.mu.Unlock()
	// As in the kernel, flock gives up a shared lock before it tries for an exclusive one.
	if held := t.held[asked.holder]; t.key.purpose == control.OpenHostFile_FLOCK && asked.Exclusive && held != nil && !held.AnyExclusive() {
		if err := f.unlockHeld(t, ranges.Whole, own); err != nil {
			return nil, err
		}
	}
	if found := t.conflict(asked); found != nil {
		return found, nil
	}
	if held := t.held[asked.holder]; held != nil && len(held.Set) >= ranges.MaxLocks {
		return nil, unix.ENOLCK
	}
	if err := f.lockOnHost(t, asked); errors.Is(err, unix.EAGAIN) {
		return &conflictingLock{changed: t.changed}, nil
	} else if err != nil {
		return nil, unix.ENOLCK
	}
	t.remove(asked.Lock, own)
	if t.held[asked.holder] == nil {
		t.held[asked.holder] = &holding{}
	}
	held := t.held[asked.holder]
	held.Set, held.pid = held.With(asked.Lock), asked.pid
	return nil, nil
}

// lockOnHost makes the helper take a lock that conflicts with none in the sandbox. The caller holds mu.
func (f *filter) lockOnHost(t *lockTable, asked lockRequest) error {
	if asks, err := f.needsHostLock(t, asked.handle); !asks {
		return err
	}
	wanted := t.onHost.With(asked.Lock)
	if slices.Equal(wanted, t.onHost) {
		return nil
	}
	if !asked.Exclusive && t.onHost.Within(asked.Lock).AnyExclusive() {
		f.writeCaches(t.key.node)
	}
	answer, err := t.host.ask(&control.LockRequest{
		CommandId: asked.handle.opener.journal.id, Request: &control.LockRequest_Set{Set: lockMessage(asked.Lock)},
	})
	if err != nil {
		return err
	}
	if !t.onHost.Covers(asked.Lock) {
		f.dropCaches(t.key.node)
	}
	if t.onHost, t.whole = wanted, answer.GetWholeFile(); t.whole {
		t.onHost = ranges.Set{ranges.Whole}
	}
	return nil
}

// unlock releases the range l for the holders that match.
func (f *filter) unlock(t *lockTable, l ranges.Lock, matches func(holder) bool) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return f.unlockHeld(t, l, matches)
}

// unlockHeld is unlock for a caller that holds mu.
func (f *filter) unlockHeld(t *lockTable, l ranges.Lock, matches func(holder) bool) error {
	if len(t.remove(l, matches)) == 0 || t.whole && len(t.held) > 0 {
		return nil
	}
	unused := t.onHost
	for _, held := range t.held {
		for _, still := range held.Set {
			unused = unused.Without(still)
		}
	}
	if unused.AnyExclusive() {
		f.writeCaches(t.key.node)
	}
	if len(t.held) == 0 && len(unused) > 1 {
		unused = ranges.Set{ranges.Whole}
	}
	t.whole = false
	for _, part := range unused {
		unlocked := &control.FileLock{Start: part.Start, End: part.End}
		if _, err := t.host.ask(&control.LockRequest{Request: &control.LockRequest_Set{Set: unlocked}}); err != nil {
			return unix.ENOLCK
		}
		t.onHost = t.onHost.Without(part)
	}
	return nil
}

func lockMessage(l ranges.Lock) *control.FileLock {
	message := &control.FileLock{Mode: control.FileLock_SHARED, Start: l.Start, End: l.End}
	if l.Exclusive {
		message.Mode = control.FileLock_EXCLUSIVE
	}
	return message
}
