//go:build linux

package boot

import (
	"context"
	"os"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/api/guest/control"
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
	st.do("empty", TempDir, func() error { return emptyTempDir(req.GetKeepTemp()) })
	st.mkdir(TempDir)
	for _, name := range HomeNames() {
		home := NamedHome(name)
		if !req.GetKeepTemp() {
			_ = os.RemoveAll(home.Temp) // the next boot tries again
		}
		home.dropCaches(req)
	}
	ProjectHome.dropCaches(req)
	st.do("create", ProjectHome.Dir, ProjectHome.Prepare)
	st.bind(ProjectHome.Dir, guest.Home, noSuidDevAttr)
	st.bind(ProjectHome.Temp, "/tmp", noSuidDevAttr)
	st.bind(ProjectHome.Temp, "/var/tmp", noSuidDevAttr)
	return repaired, st.err
}

func emptyTempDir(keepShared bool) error {
	if !keepShared {
		return os.RemoveAll(TempDir)
	}
	entries, _ := os.ReadDir(TempDir) // a new disk has none
	for _, entry := range entries {
		if path := TempDir + "/" + entry.Name(); path != ProjectHome.Temp {
			if err := os.RemoveAll(path); err != nil {
				return err
			}
		}
	}
	return nil
}
