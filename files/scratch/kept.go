package scratch

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fend-dev/fend/internal/safetext"
)

const (
	// maxEntries is the most that are moved out of one workspace.
	maxEntries = 1000
	// maxAutoMoved is the most folders that are moved without asking the user.
	maxAutoMoved = 10
)

// ErrExists means that the destination has something of that name already.
var ErrExists = errors.New("that name is taken")

// Kept is what a command left in its workspace.
type Kept struct{ ID, Dir string }

// An Entry is something at the top of a workspace.
type Entry struct {
	Name string
	Type fs.FileMode
}

// isOrdinaryFolder reports whether e is a folder that no program would load on its own, as
// one would .git or node_modules.
func (e Entry) isOrdinaryFolder() bool {
	return e.Type.IsDir() && e.Name[0] != '.' && e.Name[0] != '-' &&
		!strings.EqualFold(e.Name, "node_modules") && safetext.Line(e.Name, len(e.Name)) == e.Name
}

// Entries lists the top of the workspace by name.
func (k *Kept) Entries() ([]Entry, error) {
	dir, err := os.Open(k.Dir)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	found, err := dir.ReadDir(maxEntries + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if len(found) > maxEntries {
		return nil, fmt.Errorf("the command left more than %d files and folders side by side", maxEntries)
	}
	entries := make([]Entry, len(found))
	for i, entry := range found {
		entries[i] = Entry{entry.Name(), entry.Type()}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries, nil
}

// Unasked returns those of entries that may move to dest without asking the user.
func Unasked(entries []Entry, dest, home string) []Entry {
	folders := slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return !e.isOrdinaryFolder() })
	if len(folders) > maxAutoMoved || holdsSettings(dest, home) {
		return nil
	}
	return folders
}

// Blocked returns those of entries, other than except, whose name is taken in dest.
func Blocked(entries, except []Entry, dest string) []Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool {
		_, err := os.Lstat(filepath.Join(dest, e.Name))
		return err != nil || slices.Contains(except, e)
	})
}

// holdsSettings is true of the home folder, and of the places in it where a new
// folder can be a program's settings or plug-in.
func holdsSettings(dest, home string) bool {
	homeInfo, err := os.Stat(home)
	if err != nil {
		return false
	}
	for dir, name := dest, ""; ; dir, name = filepath.Dir(dir), filepath.Base(dir) {
		if info, err := os.Stat(dir); err == nil && os.SameFile(info, homeInfo) {
			return name == "" || name[0] == '.' || strings.EqualFold(name, "Library")
		}
		if dir == filepath.Dir(dir) {
			return false
		}
	}
}

// Move moves one entry into the folder dest, and never over or into anything
// that is there. The kept folder goes with its last entry.
func (k *Kept) Move(e Entry, dest string) error {
	if err := move(filepath.Join(k.Dir, e.Name), filepath.Join(dest, e.Name), renameNew); err != nil {
		if errors.Is(err, fs.ErrExist) {
			return ErrExists
		}
		return err
	}
	_ = os.Remove(k.Dir) // fails while it has more
	return nil
}
