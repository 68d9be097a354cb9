package mirror

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/files/replica"
	"github.com/fend-dev/fend/internal/facts"
)

// While the host's copy is being changed, a marker file, [replica.Unfinished], lists the
// affected top-level entries, each followed by a zero byte. After a crash they are copied
// again from the sandbox's disk. If that disk is lost too, they are removed. The marker is
// inside the copy, so that it survives `fend clean` and a move of the project.

// maxMarker bounds the file as it is read.
const maxMarker = 16 << 20

// markUnfinished writes the markers for steps. Call it before the steps are made on the host.
func (m *Mirror) markUnfinished(steps []step) error {
	if len(steps) < 2 {
		return nil // a single step is atomic
	}
	m.save() // or, after a crash, the previous sync would look like the user's changes
	affected, writes := map[string]map[string]bool{}, false
	for _, s := range steps {
		outermost, below, _ := replica.Split(s.path)
		if affected[outermost] == nil {
			affected[outermost] = map[string]bool{}
		}
		top, _, _ := strings.Cut(below, "/")
		affected[outermost][top], writes = true, writes || s.action == control.Edit_PUT
	}
	for path, names := range affected {
		m.folders[path].hasMarker = true
		err := m.inFolder(path, func(dir int) error {
			marker, err := openMarker(dir, unix.O_WRONLY|unix.O_APPEND|unix.O_CREAT)
			if err != nil {
				return err
			}
			_, err = marker.WriteString(strings.Join(slices.Collect(maps.Keys(names)), "\x00") + "\x00")
			return errors.Join(err, marker.Close())
		})
		// A full disk must not stop the removals that would free it.
		if err != nil && writes && !replica.Vanished(err) {
			return &fs.PathError{Op: "write", Path: path, Err: err}
		}
	}
	return nil
}

func (m *Mirror) markFinished() {
	for path, f := range m.folders {
		if f.hasMarker {
			f.hasMarker = m.inFolder(path, func(dir int) error { return replica.RemoveAll(dir, replica.Unfinished) }) != nil
		}
	}
}

// removeUnfinished deletes the entries that a marker lists, when the sandbox's disk cannot
// complete them.
func (m *Mirror) removeUnfinished(path string) error {
	return m.inFolder(path, func(dir int) error {
		marker, err := openMarker(dir, unix.O_RDONLY)
		if err != nil {
			return replica.RemoveAll(dir, replica.Unfinished)
		}
		defer marker.Close()
		content, err := io.ReadAll(io.LimitReader(marker, maxMarker))
		names := strings.Split(string(content), "\x00")
		for _, name := range names[:len(names)-1] {
			if replica.ValidName(name) {
				err = errors.Join(err, replica.RemoveAll(dir, name))
			}
		}
		if len(names) > 1 {
			m.notify(facts.CopyCutOff{Path: path})
		}
		if err != nil {
			return err
		}
		return replica.RemoveAll(dir, replica.Unfinished)
	})
}

func (m *Mirror) inFolder(path string, act func(dir int) error) error {
	dir, err := m.openOnHost(path)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	return act(dir)
}

// openMarker opens only a regular file with one name, since a cloned project may have anything there.
func openMarker(dir, flags int) (*os.File, error) {
	fd, err := unix.Openat(dir, replica.Unfinished, flags|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, err
	}
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil || st.Mode&unix.S_IFMT != unix.S_IFREG || st.Nlink != 1 {
		unix.Close(fd)
		return nil, unix.EINVAL
	}
	return os.NewFile(uintptr(fd), replica.Unfinished), nil
}
