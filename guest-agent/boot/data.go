//go:build linux

package boot

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/api/guest/control"
)

// The folders on the disk that commands see as their home, and as /tmp.
const (
	HomeDir       = DataDir + "/home"
	SharedTempDir = TempDir + "/shared"
)

// MountData makes the sandbox's own disk ready, and mounts the home and
// temporary folders from it. The host says whether to format: a guess from the
// disk's contents could wipe one that is only damaged.
func (s *System) MountData(ctx context.Context, req *control.MountDataRequest) (repaired bool, err error) {
	if s.VM() {
		<-s.diskTried
		if repaired, err = s.prepareDisk(ctx, req); err != nil {
			return false, err
		}
	}
	var st steps
	st.do("empty", TempDir, func() error { return os.RemoveAll(TempDir) })
	st.mkdir(TempDir)
	st.do("create", HomeDir, func() error { return MakeUserDir(HomeDir, 0o755) })
	prepareHome(req)
	st.bind(HomeDir, guest.Home, inertAttr)
	st.do("create", SharedTempDir, func() error { return MakeUserDir(SharedTempDir, 0o777|fs.ModeSticky) })
	st.bind(SharedTempDir, "/tmp", inertAttr)
	st.bind(SharedTempDir, "/var/tmp", inertAttr)
	return repaired, st.err
}

// prepareHome deletes the caches of a disk that was checked, and makes the folder of npm's global
// packages, without which npx fails. The home folder is a command's to arrange, so nothing there may stop a boot.
func prepareHome(req *control.MountDataRequest) {
	root, err := os.OpenRoot(HomeDir)
	if err != nil {
		return
	}
	defer root.Close()
	if req.GetCheck() {
		for _, cache := range req.GetCaches() {
			_ = root.RemoveAll(cache)
		}
	}
	for _, dir := range []string{".local", ".local/lib"} {
		if root.Mkdir(dir, 0o755) == nil {
			_ = root.Lchown(dir, guest.UID, guest.GID)
		}
	}
}

// MakeUserDir makes sure of a folder that belongs to the guest's user.
func MakeUserDir(path string, mode fs.FileMode) error {
	if err := os.Mkdir(path, mode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return errors.Join(os.Chown(path, guest.UID, guest.GID), os.Chmod(path, mode))
}
