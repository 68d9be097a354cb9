package watch

import (
	"errors"
	"io"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/files/protect"
)

// On a Mac, a stat still finds Foo.js after its rename to foo.js. Only a listing shows the change.

// A listing is a folder's names, as the disk spells them.
type listing struct {
	names []string
	has   map[string]bool
	// folded is made at the first use of a name that is not listed.
	folded map[string]string
}

func list(folder *os.File) (*listing, error) {
	names, err := folder.Readdirnames(maxEntries)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	l := &listing{names: names, has: make(map[string]bool, len(names))}
	for _, name := range names {
		l.has[name] = true
	}
	return l, nil
}

// respelled returns the spelling that is listed in place of name, if there is one.
func (l *listing) respelled(name string) (listed string, ok bool) {
	if l.has[name] {
		return "", false
	}
	if l.folded == nil {
		l.folded = make(map[string]string, len(l.names))
		for _, listed := range l.names {
			l.folded[protect.Fold(listed)] = listed
		}
	}
	listed, ok = l.folded[protect.Fold(name)]
	return listed, ok
}

// wasWritten reports whether now is the same file as e, with new contents. Writes are too
// frequent to list the folder for each.
func (e *entry) wasWritten(now *unix.Stat_t) bool {
	return e != nil && e.inode == now.Ino && e.written != now.Mtim.Nano()
}

// respell handles renames that change only letter case. It removes the folder's entries
// whose spelling changed, and returns the current spelling of file. Each folder is listed
// once for a burst of changes.
func (t *tree) respell(folder *os.File, known *entry, file string) string {
	dir, l := path.Dir(file), t.listings[known]
	if l == nil {
		var err error
		if l, err = list(folder); err != nil {
			return file
		}
		t.listings[known] = l
		t.removeRespelled(dir, known, l)
	}
	if listed, ok := l.respelled(path.Base(file)); ok && t.sameFile(folder, listed, path.Base(file)) {
		return path.Join(dir, listed)
	}
	return file
}

func (t *tree) removeRespelled(dir string, known *entry, l *listing) {
	for name := range known.children {
		if _, ok := l.respelled(name); ok {
			t.remove(known, path.Join(dir, name))
		}
	}
}

func (t *tree) sameFile(folder *os.File, a, b string) bool {
	first, firstErr := t.lstat(folder, a)
	second, secondErr := t.lstat(folder, b)
	return firstErr == nil && secondErr == nil && first.Ino == second.Ino
}
