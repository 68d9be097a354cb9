package replica

import (
	"errors"
	"io/fs"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest/control"
)

const (
	// ChunkSize is the most data that a content has.
	ChunkSize = 64 << 10
	// maxCompared is the largest file that is read first to see if it need be sent. A sparse one can have any size.
	maxCompared = 1 << 30
	// clockTick is how long two changes can share a time.
	clockTick = 10 * time.Millisecond
)

// Read gives yield the contents of each entry, in order. Their data is good until yield returns.
func (r *Replica) Read(wants []*control.Want, yield func(*control.Content) error) error {
	in := reader{Replica: r, cursor: cursor{open: r.open}, buf: make([]byte, ChunkSize), yield: yield}
	defer in.cursor.close()
	for _, want := range wants {
		if err := in.read(want); err != nil {
			return err
		}
	}
	return nil
}

type reader struct {
	*Replica
	cursor cursor
	buf    []byte
	yield  func(*control.Content) error
}

func (r *reader) read(want *control.Want) error {
	fd, content, size, err := r.describe(want)
	switch {
	case Vanished(err):
		return r.yield(&control.Content{})
	case err != nil:
		return &fs.PathError{Op: "read", Path: string(want.GetPath()), Err: err}
	case fd < 0:
		return r.yield(content)
	}
	defer unix.Close(fd)
	if want.GetKnown() != 0 && size <= maxCompared {
		if err := r.readFile(want, fd, size, content, func(*control.Content) error { return nil }); err != nil {
			return err
		}
		if content.Same = content.GetSum() == want.GetKnown(); content.GetSame() {
			content.Data = nil
		}
		if content.GetSame() || size <= ChunkSize {
			return r.yield(content)
		}
	}
	return r.readFile(want, fd, size, content, r.yield)
}

// describe returns all of an entry's content but a regular file's data, and for that an open descriptor.
func (r *reader) describe(want *control.Want) (fd int, _ *control.Content, size int64, _ error) {
	dir, base, err := r.cursor.parent(want.GetPath())
	if err != nil {
		return -1, nil, 0, err
	}
	var st unix.Stat_t
	if fd = -1; want.GetKind() == unix.S_IFREG {
		fd, err = openAt(dir, base, unix.O_RDONLY)
	}
	unreadable := errors.Is(err, unix.EACCES) || errors.Is(err, unix.ENXIO)
	if fd >= 0 {
		err = unix.Fstat(fd, &st)
	} else if err == nil || unreadable {
		st, err = statAt(dir, base)
	}
	if err == nil && kindOf(&st) != want.GetKind() {
		err = unix.ENOENT
	}
	if err != nil || unreadable || fd >= 0 && st.Nlink > 1 && r.Withhold != nil && r.Withhold(&st) {
		if fd >= 0 {
			unix.Close(fd)
		}
		return -1, &control.Content{Stamp: stampOf(&st)}, 0, err
	}
	// Wait until the ctime is a tick old. Otherwise a change just after the read could get
	// the same ctime, and go unnoticed.
	if age := time.Since(time.Unix(st.Ctim.Unix())); fd >= 0 && age.Abs() < clockTick {
		time.Sleep(clockTick - age)
	}
	content := &control.Content{Mode: modeOf(&st), Modified: st.Mtim.Nano(), Stamp: stampOf(&st)}
	if kindOf(&st) == unix.S_IFLNK {
		n, err := unix.Readlinkat(dir, base, r.buf)
		if err != nil {
			return -1, nil, 0, unix.ENOENT // it has just been replaced
		}
		content.Data, content.Sum = r.buf[:n], xxhash.Sum64(r.buf[:n])
	}
	return fd, content, st.Size, nil
}

// readFile yields content once for each chunk.
func (r *reader) readFile(want *control.Want, fd int, size int64, content *control.Content, yield func(*control.Content) error) error {
	var sum xxhash.Digest
	sum.Reset()
	for offset := int64(0); ; {
		n, err := retry(func() (int, error) { return unix.Pread(fd, r.buf[:min(size-offset, ChunkSize)], offset) })
		if err != nil {
			return &fs.PathError{Op: "read", Path: string(want.GetPath()), Err: err}
		}
		offset += int64(n)
		_, _ = sum.Write(r.buf[:n]) // it never fails
		content.Data, content.More, content.Sum = r.buf[:n], n > 0 && offset < size, sum.Sum64()
		if err := yield(content); err != nil || !content.GetMore() {
			return err
		}
	}
}
