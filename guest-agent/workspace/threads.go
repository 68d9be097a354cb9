//go:build linux

package workspace

import (
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	knownThreads = 16
	// anyThread is PIDFD_THREAD, of Linux 6.9. Without it only a process's first thread can be held.
	anyThread = unix.O_EXCL
)

// threads finds the PID namespace of the thread that sent a request. The kernel reuses
// thread IDs, but not while the thread waits for an answer. A cached ID is used only while
// its thread still exists.
type threads struct {
	proc int

	mu    sync.Mutex
	known [knownThreads]thread
}

type thread struct {
	id uint32
	// pidfd refers to this thread even after its ID is reused.
	pidfd     int
	namespace string
}

func (t *threads) readNamespace(id uint32) (string, error) {
	var target [32]byte
	n, err := unix.Readlinkat(t.proc, strconv.FormatUint(uint64(id), 10)+"/ns/pid", target[:])
	return string(target[:max(n, 0)]), err
}

// namespace returns the PID namespace of a thread. It caches the answer, because reading
// /proc takes longer than most requests.
func (t *threads) namespace(id uint32) (string, error) {
	if namespace, ok := t.recall(id); ok {
		return namespace, nil
	}
	pidfd, failure := unix.PidfdOpen(int(id), anyThread)
	if failure != nil {
		pidfd, failure = unix.PidfdOpen(int(id), 0)
	}
	namespace, err := t.readNamespace(id)
	switch {
	case failure != nil:
	case err != nil:
		closeFD(pidfd)
	default:
		t.remember(thread{id, pidfd, namespace})
	}
	return namespace, err
}

func (t *threads) recall(id uint32) (namespace string, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	known := t.known[id%knownThreads]
	return known.namespace, id != 0 && known.id == id && unix.PidfdSendSignal(known.pidfd, 0, nil, 0) == nil
}

func (t *threads) remember(found thread) {
	t.mu.Lock()
	defer t.mu.Unlock()
	slot := &t.known[found.id%knownThreads]
	if slot.id != 0 {
		closeFD(slot.pidfd)
	}
	*slot = found
}
