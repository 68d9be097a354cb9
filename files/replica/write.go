package replica

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/files/protect"
)

// A Writer makes edits. A new file or folder appears under its name only once it is whole.
type Writer struct {
	cursor cursor
	top    *folder
	// prefix and the number of an edit make a name for what is being written.
	prefix string
	// file is the regular file that is being written, if any.
	file *newFile
	// skipping is set for the rest of a file that is not being written.
	skipping bool
	// staging says that the cursor is inside a new folder that still has its temporary name.
	// incomplete says that a write in it failed, so it will be discarded.
	staging, incomplete bool

	// linkedTimes has the original ctime of each file with several hard links, by inode.
	// Removing one link changes the ctime of the others, which must not count as a change to
	// them.
	linkedTimes map[uint64]unix.Timespec

	stamps []uint64
	// failure is the first error. After it only removals are carried out: a package manager's
	// record of what is installed comes last, and must not be written if a package is
	// missing.
	failure error
}

type newFile struct {
	fd, dir      int
	base, staged string
}

// Write returns a writer, which must be closed before the replica is used again.
func (r *Replica) Write() *Writer {
	return &Writer{cursor: cursor{open: r.open}, top: r.top, prefix: stagedPrefix + rand.Text()[:8], linkedTimes: map[uint64]unix.Timespec{}}
}

// errSkipped means that an edit was skipped because the entry was not in the expected state.
var errSkipped = errors.New("the entry has changed")

// Put makes one edit. A file's further chunks follow as edits of their own. Close reports any failure.
func (w *Writer) Put(edit *control.Edit) {
	var stamp uint64
	err := errSkipped
	if w.file == nil && !w.skipping {
		stamp, err = w.begin(edit)
	}
	if w.file != nil {
		stamp, err = w.fill(edit)
	}
	if err != nil {
		stamp = 0
		w.fail(edit.GetPath(), err)
	}
	more := edit.GetContent().GetMore()
	if w.skipping = more && w.file == nil; !more {
		w.stamps = append(w.stamps, stamp)
	}
}

// Close returns what [control.Written] has for each edit, and the first failure. whole is
// false if the stream of edits was cut off. The new folder that was being written is then
// discarded.
func (w *Writer) Close(whole bool) ([]uint64, error) {
	if w.incomplete = w.incomplete || !whole || w.file != nil; w.file != nil {
		w.discard()
	}
	w.cursor.close()
	return w.stamps, w.failure
}

// fail records err, unless another process may have caused it by changing the folder. The
// next scan finds such a change.
func (w *Writer) fail(path []byte, err error) {
	if Vanished(err) || errors.Is(err, errSkipped) || errors.Is(err, unix.EEXIST) || errors.Is(err, unix.ENOTEMPTY) || errors.Is(err, unix.EISDIR) {
		return
	}
	w.incomplete = w.staging
	if w.failure == nil {
		w.failure = &fs.PathError{Op: "write", Path: string(path), Err: err}
	}
}

func (w *Writer) begin(edit *control.Edit) (uint64, error) {
	dir, base, err := w.cursor.parent(edit.GetPath())
	if err != nil {
		return 0, err
	}
	var old unix.Stat_t
	if !w.staging {
		if old, err = w.expect(dir, base, edit.GetExpected()); err != nil {
			// A change through another hard link raises no event here, so force a rescan.
			w.top.invalidateNearest(path.Dir(string(edit.GetPath())))
			return 0, err
		}
	}
	content := edit.GetContent()
	switch kind := content.GetMode() & unix.S_IFMT; {
	case edit.GetAction() == control.Edit_REMOVE && kindOf(&old) == unix.S_IFDIR:
		return Gone, removeFolder(dir, base)
	case edit.GetAction() == control.Edit_REMOVE:
		return Gone, unix.Unlinkat(dir, base, 0)
	case edit.GetAction() == control.Edit_SET_ASIDE:
		return Gone, setAside(dir, base)
	case w.failure != nil:
		return 0, errSkipped
	case kind == kindOf(&old) && (kind == unix.S_IFDIR || kind == unix.S_IFREG && content.GetSame()):
		return update(dir, base, &old, content)
	case kind == unix.S_IFDIR:
		return w.makeFolder(dir, base, edit)
	case kind == unix.S_IFLNK:
		return w.makeLink(dir, base, content)
	case kind == unix.S_IFREG && !content.GetSame():
		file := &newFile{dir: dir, base: base, staged: w.stagedName(base)}
		if file.fd, err = openAt(dir, file.staged, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL); err == nil {
			w.file = file
		}
		return 0, err
	}
	return 0, errSkipped
}

func (w *Writer) expect(dir int, base string, stamp uint64) (unix.Stat_t, error) {
	st, err := statAt(dir, base)
	if err != nil && !errors.Is(err, unix.ENOENT) {
		return st, err
	}
	earlier := st
	if changed, linked := w.linkedTimes[st.Ino]; linked {
		earlier.Ctim = changed
	} else if st.Nlink > 1 && kindOf(&st) != unix.S_IFDIR {
		w.linkedTimes[st.Ino] = st.Ctim
	}
	if stampOf(&st) != stamp && stampOf(&earlier) != stamp {
		return st, errSkipped
	}
	return st, nil
}

func stampAt(dir int, base string) (uint64, error) {
	st, err := statAt(dir, base)
	return stampOf(&st), err
}

// stagedName returns the temporary name under which to write base. Inside a staged folder,
// that is base itself.
func (w *Writer) stagedName(base string) string {
	if w.staging {
		return base
	}
	return w.prefix + strconv.Itoa(len(w.stamps))
}

// publish gives what was staged its name.
func publish(dir int, staged, base string) (uint64, error) {
	if staged != base {
		if err := unix.Renameat(dir, staged, dir, base); err != nil {
			return 0, errors.Join(err, RemoveAll(dir, staged))
		}
	}
	return stampAt(dir, base)
}

// permissions leaves out setuid and the like, and gives the owner what the next copy needs.
func permissions(content *control.Content) uint32 {
	if content.GetMode()&unix.S_IFMT == unix.S_IFDIR {
		return content.GetMode()&0o777 | unix.S_IRWXU
	}
	return content.GetMode()&0o777 | unix.S_IRUSR
}

func setTime(dir int, base string, content *control.Content) error {
	modified := unix.NsecToTimespec(content.GetModified())
	return unix.UtimesNanoAt(dir, base, []unix.Timespec{modified, modified}, unix.AT_SYMLINK_NOFOLLOW)
}

// update sets the mode and time of an entry that already has the right contents.
func update(dir int, base string, old *unix.Stat_t, content *control.Content) (uint64, error) {
	if kindOf(old) == unix.S_IFREG && old.Nlink > 1 {
		return 0, errSkipped // its other names would change too
	}
	if modeOf(old)&0o777 != permissions(content) {
		fd, err := openAt(dir, base, unix.O_RDONLY)
		if err != nil {
			return 0, err
		}
		defer unix.Close(fd)
		if err := unix.Fchmod(fd, permissions(content)); err != nil {
			return 0, err
		}
	}
	if kindOf(old) == unix.S_IFREG && old.Mtim.Nano() != content.GetModified() {
		if err := setTime(dir, base, content); err != nil {
			return 0, err
		}
	}
	return stampAt(dir, base)
}

// removeFolder removes one that a listing shows as empty.
func removeFolder(dir int, base string) error {
	err := unix.Unlinkat(dir, base, unix.AT_REMOVEDIR)
	if !errors.Is(err, unix.ENOTEMPTY) {
		return err
	}
	inner, err := openFolder(dir, base)
	if err != nil {
		return err
	}
	defer unix.Close(inner)
	_ = unix.Unlinkat(inner, protect.FinderFile, 0) // the removal below reports any failure
	return unix.Unlinkat(dir, base, unix.AT_REMOVEDIR)
}

func setAside(dir int, base string) error {
	stem := base[:min(len(base), 200)]
	for n, name := 2, stem+ConflictSuffix; ; n, name = n+1, fmt.Sprint(stem, ".", n, ConflictSuffix) {
		if _, err := statAt(dir, name); err != nil {
			return unix.Renameat(dir, base, dir, name)
		}
	}
}

func (w *Writer) makeLink(dir int, base string, content *control.Content) (uint64, error) {
	staged := w.stagedName(base)
	if err := unix.Symlinkat(string(content.GetData()), dir, staged); err != nil {
		return 0, err
	}
	return publish(dir, staged, base)
}

// makeFolder leaves the cursor in the new folder. That is finished when the cursor leaves it.
func (w *Writer) makeFolder(dir int, base string, edit *control.Edit) (uint64, error) {
	staged, first, path := w.stagedName(base), len(w.stamps), edit.GetPath()
	content := &control.Content{Mode: edit.GetContent().GetMode(), Modified: edit.GetContent().GetModified()}
	if err := unix.Mkdirat(dir, staged, 0o700); err != nil {
		return 0, err
	}
	fd, err := openFolder(dir, staged)
	if err != nil {
		return 0, err
	}
	w.staging = true
	w.cursor.levels = append(w.cursor.levels, level{path: string(path), fd: fd, leave: func() {
		_ = setTime(dir, staged, content) // only the search for an install that was cut off reads it
		if staged == base {
			return
		}
		err := errSkipped
		if w.incomplete {
			_ = RemoveAll(dir, staged) // on failure, the next scan removes it
		} else {
			_, err = publish(dir, staged, base)
		}
		if w.staging, w.incomplete = false, false; err != nil {
			clear(w.stamps[first:])
			w.fail(path, err)
		}
	}})
	if err := unix.Fchmod(fd, permissions(content)); err != nil {
		return 0, err
	}
	return stampAt(dir, staged)
}

// fill adds a chunk to the file, and finishes that after its last.
func (w *Writer) fill(edit *control.Edit) (stamp uint64, err error) {
	file, content := w.file, edit.GetContent()
	for data := content.GetData(); len(data) > 0 && err == nil; {
		var n int
		n, err = retry(func() (int, error) { return unix.Write(file.fd, data) })
		data = data[max(n, 0):]
	}
	if err == nil && content.GetMore() {
		return 0, nil
	}
	if err == nil {
		err = cmp.Or(unix.Fchmod(file.fd, permissions(content)), setTime(file.dir, file.staged, content))
	}
	if err == nil && !w.staging {
		_, err = w.expect(file.dir, file.base, edit.GetExpected()) // again, since a large file takes time
	}
	if err != nil {
		w.discard()
		return 0, err
	}
	w.file = nil
	if err := unix.Close(file.fd); err != nil {
		return 0, errors.Join(err, RemoveAll(file.dir, file.staged))
	}
	return publish(file.dir, file.staged, file.base)
}

func (w *Writer) discard() {
	unix.Close(w.file.fd)
	_ = unix.Unlinkat(w.file.dir, w.file.staged, 0) // on failure, the next scan removes it
	w.file = nil
}
