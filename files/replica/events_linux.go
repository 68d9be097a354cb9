package replica

import (
	"encoding/binary"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Each watch ends with its first event, so a command that writes many files raises one for each folder.
const anyChange = unix.IN_ONESHOT | unix.IN_ONLYDIR | unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_CLOSE_WRITE |
	unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_DELETE_SELF | unix.IN_MOVE_SELF

// events says which folders have changed. The kernel queues an event before the change returns, so it is never behind.
type events struct {
	inotify int
	top     *folder
	watched map[int]*folder
	// maxWatches leaves most of the user's inotify watches to their editor.
	maxWatches int
}

func newEvents(_ string, top *folder) *events {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil
	}
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_watches")
	limit, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return &events{inotify: fd, top: top, watched: map[int]*folder{}, maxWatches: max(limit/4, 2048)}
}

// watch adds a watch for folder f, which is open as fd, and reports whether that worked.
func (e *events) watch(f *folder, fd int) bool {
	if f.watch == 0 && len(e.watched) >= e.maxWatches {
		return false
	}
	watch, err := unix.InotifyAddWatch(e.inotify, "/proc/self/fd/"+strconv.Itoa(fd), anyChange)
	if err != nil {
		return false
	}
	if watch != f.watch {
		e.unwatch(f)
	}
	if other := e.watched[watch]; other != nil && other != f {
		other.watch = 0 // it is the same folder, under its earlier name
		other.invalidate()
	}
	f.watch, e.watched[watch] = watch, f
	return true
}

func (e *events) unwatch(f *folder) {
	if f.watch != 0 {
		_, _ = unix.InotifyRmWatch(e.inotify, uint32(f.watch)) // it may have ended by itself
		delete(e.watched, f.watch)
		f.watch = 0
	}
}

// collect invalidates the folders that have changed.
func (e *events) collect() {
	var buf [8 << 10]byte
	for {
		n, err := retry(func() (int, error) { return unix.Read(e.inotify, buf[:]) })
		if err != nil {
			return
		}
		for rest := buf[:n]; len(rest) > 0; rest = rest[unix.SizeofInotifyEvent+binary.NativeEndian.Uint32(rest[12:]):] {
			const overflow = -1
			if watch := int(int32(binary.NativeEndian.Uint32(rest))); watch == overflow {
				e.top.invalidateAll()
			} else if f := e.watched[watch]; f != nil {
				delete(e.watched, watch)
				f.watch = 0
				f.invalidate()
			}
		}
	}
}

// close does not wait for the kernel, which takes milliseconds.
func (e *events) close() { go unix.Close(e.inotify) }
