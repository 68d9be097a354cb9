package hostpackages

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/fend-dev/fend/ecosystem/optional"
	"github.com/fend-dev/fend/files/protect"
	"github.com/fend-dev/fend/internal/safetext"
)

// A writer puts packages from the store into the project.
type writer struct {
	root  *os.Root
	store *store
	// used counts all that one install has unpacked.
	used usage
}

// place unpacks a package under a temporary name, and renames it over whatever is at the path.
func (w *writer) place(at string, placement optional.Placement) error {
	parent, err := openFolder(w.root, path.Dir(at))
	if err != nil {
		return err
	}
	defer parent.Close()
	fresh, old := protect.Temporary+rand.Text(), protect.Temporary+rand.Text()
	defer func() { _, _ = parent.RemoveAll(fresh), parent.RemoveAll(old) }() // a leftover does no harm
	for _, part := range placement {
		if err := w.unpackPart(parent, path.Join(fresh, part.Dir), part.Release); err != nil {
			return err
		}
	}
	if err := parent.Rename(path.Base(at), old); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return parent.Rename(fresh, path.Base(at))
}

func (w *writer) unpackPart(parent *os.Root, name string, release *optional.Release) error {
	dir, err := openFolder(parent, name)
	if err != nil {
		return err
	}
	defer dir.Close()
	tarball, err := os.Open(w.store.path(release))
	if err != nil {
		return err
	}
	defer tarball.Close()
	err = unpack(dir, tarball, &w.used)
	if errors.Is(err, errDamaged) {
		_ = os.Remove(tarball.Name()) // so that the next install downloads it again
	}
	return err
}

// openFolder opens a folder below root, and makes what is missing of it. [os.Root]
// alone would follow a symlink that stays inside, such as one to .git/hooks.
func openFolder(root *os.Root, rel string) (*os.Root, error) {
	dir := root
	for name := range strings.SplitSeq(rel, "/") {
		next, err := openSubfolder(dir, name)
		if dir != root {
			dir.Close()
		}
		if err != nil {
			return nil, fmt.Errorf("open %s: %w", safetext.Line(rel, 300), err)
		}
		dir = next
	}
	return dir, nil
}

var errNoFolder = errors.New("a symlink or a file is in the way")

func openSubfolder(dir *os.Root, name string) (*os.Root, error) {
	if err := dir.Mkdir(name, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	named, err := dir.Lstat(name)
	if err != nil || !named.IsDir() {
		return nil, errNoFolder
	}
	next, err := dir.OpenRoot(name + "/.")
	if err != nil {
		return nil, err
	}
	// The folder may have been swapped for a symlink since the Lstat.
	if opened, err := next.Stat("."); err != nil || !os.SameFile(named, opened) {
		next.Close()
		return nil, errNoFolder
	}
	return next, nil
}
