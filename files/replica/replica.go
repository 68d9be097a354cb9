// Package replica scans, reads and writes one side's node_modules folders: the sandbox's, or
// the host's copy. Both sides run this code, and package mirror decides what is copied
// where. Start at [New].
//
// An "outermost" folder is a node_modules that is not inside another. A "stamp" is a hash of
// a file's metadata, which changes whenever the file does. No symlink is ever followed.
package replica

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/files/protect"
)

const (
	// MaxPath bounds a path in bytes, and so its depth. It is the longest that macOS takes.
	MaxPath = 1024
	// MaxEntries bounds the files and folders of a project's copy.
	MaxEntries = 1_000_000

	// stagedPrefix starts the name of what is still being written.
	stagedPrefix = protect.Temporary + "copy-"
	// Unfinished is the file that marks a copy while it is being changed.
	Unfinished = protect.Temporary + "unfinished"
	// ConflictSuffix ends the name of a version that was set aside.
	ConflictSuffix = ".fend-conflict"

	// Gone is the stamp that a successful removal returns.
	Gone = 1
)

// A Replica is one side's node_modules folders. It is not safe for concurrent use.
type Replica struct {
	// Withhold, if set, is called for each file with several hard links. If it returns true,
	// the file is not read.
	Withhold func(*unix.Stat_t) bool

	open func(outermost string) (fd int, err error)
	// top holds the outermost folders, by their paths.
	top *folder
	// watchRoot is the folder to watch. The first scan starts the watch, and clears this field.
	watchRoot string
	// events is nil where file system events are not available. Every scan is then a full one.
	events *events
}

// New returns a replica. open opens one of its outermost folders. The replica watches dir
// for changes, unless dir is empty.
func New(dir string, open func(outermost string) (fd int, err error)) *Replica {
	return &Replica{open: open, top: &folder{}, watchRoot: dir}
}

// Close ends its watches.
func (r *Replica) Close() {
	if r.events != nil {
		r.events.close()
		r.events = nil
	}
}

// Split cuts a path after its outermost node_modules. below is empty for that folder itself.
func Split(name string) (outermost, below string, ok bool) {
	const marker = "/" + protect.Packages + "/"
	at := strings.Index("/"+name+"/", marker)
	if at < 0 {
		return "", "", false
	}
	end := at + len(protect.Packages)
	return name[:end], name[min(end+1, len(name)):], true
}

// ValidName reports whether a listing may have an entry of that name.
func ValidName(name string) bool {
	return name != "" && name != "." && name != ".." && len(name) <= 255 && !strings.ContainsAny(name, "/\x00") &&
		name != Unfinished && !strings.HasPrefix(name, stagedPrefix)
}

// Copies reports whether mode is that of a regular file, a symlink or a folder.
func Copies(mode uint32) bool {
	kind := mode & unix.S_IFMT
	return kind == unix.S_IFREG || kind == unix.S_IFLNK || kind == unix.S_IFDIR
}

func modeOf(st *unix.Stat_t) uint32 { return uint32(st.Mode) } //nolint:unconvert // it has 16 bits on macOS

func kindOf(st *unix.Stat_t) uint32 { return modeOf(st) & unix.S_IFMT }

// stampOf is 0 for a kind of entry that is not copied. A folder's times follow its entries, and are left out.
func stampOf(st *unix.Stat_t) uint64 {
	if !Copies(modeOf(st)) {
		return 0
	}
	fields := [5]uint64{uint64(st.Mode)}
	if kindOf(st) != unix.S_IFDIR {
		fields = [5]uint64{uint64(st.Mode), st.Ino, uint64(st.Size), uint64(st.Mtim.Nano()), uint64(st.Ctim.Nano())}
	}
	var packed [8 * len(fields)]byte
	for i, field := range fields {
		binary.LittleEndian.PutUint64(packed[8*i:], field)
	}
	return max(xxhash.Sum64(packed[:]), Gone+1)
}

// retry repeats a call that a signal has interrupted, as one on a network's disk can be.
func retry[T any](call func() (T, error)) (T, error) {
	for {
		if result, err := call(); !errors.Is(err, unix.EINTR) {
			return result, err
		}
	}
}

func openAt(dir int, name string, flags int) (int, error) {
	return retry(func() (int, error) {
		return unix.Openat(dir, name, flags|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0o600)
	})
}

func openFolder(dir int, name string) (int, error) {
	return openAt(dir, name, unix.O_RDONLY|unix.O_DIRECTORY)
}

// OpenBelow opens the folder rel of dir.
func OpenBelow(dir int, rel string) (int, error) {
	name, rest, deeper := strings.Cut(rel, "/")
	fd, err := openFolder(dir, name)
	if err != nil || !deeper {
		return fd, err
	}
	defer unix.Close(fd)
	return OpenBelow(fd, rest)
}

func statAt(dir int, name string) (unix.Stat_t, error) {
	return retry(func() (st unix.Stat_t, err error) { return st, unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW) })
}

// Vanished reports whether err says that an entry has gone, or has become another kind.
func Vanished(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

// readNames lists a folder that was just opened. It avoids unix.ReadDirent, which on macOS opens
// the folder anew for each buffer and skips ahead, and so can miss an entry while others change.
func readNames(dir int) (all []string, _ error) {
	fd, err := unix.FcntlInt(uintptr(dir), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	folder := os.NewFile(uintptr(fd), "folder")
	defer folder.Close()
	for len(all) <= MaxEntries {
		some, err := folder.Readdirnames(1 << 10)
		if all = append(all, some...); errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return all, err
		}
	}
	return nil, fmt.Errorf("a folder has more than %d entries", MaxEntries)
}

// RemoveAll deletes the entry name of dir, and all below it.
func RemoveAll(dir int, name string) error {
	inner, err := openFolder(dir, name)
	flags := 0
	if err == nil {
		defer unix.Close(inner)
		entries, _ := readNames(inner) // what stays makes the removal fail
		for _, entry := range entries {
			_ = RemoveAll(inner, entry)
		}
		flags = unix.AT_REMOVEDIR
	}
	if err := unix.Unlinkat(dir, name, flags); !errors.Is(err, unix.ENOENT) {
		return err
	}
	return nil
}
