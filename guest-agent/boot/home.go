//go:build linux

package boot

import (
	"errors"
	"io/fs"
	"os"
	"path"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/api/guest/control"
)

const homesDir = DataDir + "/homes"

// A Home is the two folders on the disk that a command sees as its home, and as /tmp.
type Home struct{ Dir, Temp string }

// ProjectHome is the home of every command that does not use a named one.
var ProjectHome = Home{DataDir + "/home", TempDir + "/shared"}

// HomeIn returns the home whose two folders are in dir.
func HomeIn(dir string) Home { return Home{dir + "/home", dir + "/tmp"} }

// NamedHome returns the home of that name, which must be a plain file name.
func NamedHome(name string) Home { return HomeIn(homesDir + "/" + name) }

// HomeNames lists the named homes.
func HomeNames() (names []string) {
	entries, _ := os.ReadDir(homesDir) // there may be none
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// Create makes both folders if they are missing.
func (h Home) Create() error {
	return errors.Join(os.MkdirAll(path.Dir(h.Dir), 0o755), makeUserDir(h.Dir, 0o755), makeUserDir(h.Temp, 0o777|fs.ModeSticky))
}

// Prepare is Create, and also makes the folder of npm's global packages, without which npx
// fails. Commands may have put anything in the home folder, so an error there is ignored.
func (h Home) Prepare() error {
	if err := h.Create(); err != nil {
		return err
	}
	if root, err := os.OpenRoot(h.Dir); err == nil {
		defer root.Close()
		for _, dir := range []string{".local", ".local/lib"} {
			if root.Mkdir(dir, 0o755) == nil {
				_ = root.Lchown(dir, guest.UID, guest.GID)
			}
		}
	}
	return nil
}

// dropCaches deletes the home's caches if the disk was checked, because their files may be incomplete.
func (h Home) dropCaches(req *control.MountDataRequest) {
	if !req.GetCheck() {
		return
	}
	if root, err := os.OpenRoot(h.Dir); err == nil {
		defer root.Close()
		for _, cache := range req.GetCaches() {
			_ = root.RemoveAll(cache)
		}
	}
}

func makeUserDir(path string, mode fs.FileMode) error {
	if err := os.Mkdir(path, mode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return errors.Join(os.Chown(path, guest.UID, guest.GID), os.Chmod(path, mode))
}
