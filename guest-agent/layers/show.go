//go:build linux

package layers

import (
	"errors"
	"io/fs"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/guest-agent/boot"
)

// Show mounts a command's runtime at [guest.RuntimeDir], and hides every other layer. It
// runs in the launcher's mount namespace. It uses mounts rather than symlinks, since Node
// and npm find their installation by their real paths.
func Show(runtime *control.Runtime) error {
	errs := []error{mountAt(guest.RuntimeDir, "tmpfs", "tmpfs", noSuidDev, "mode=755,size=1m")}
	for name, text := range runtime.GetScripts() {
		errs = append(errs, create(name, func(file string) error { return os.WriteFile(file, text, 0o755) }))
	}
	for name, target := range runtime.GetLinks() {
		errs = append(errs, create(name, func(file string) error { return os.Symlink(target, file) }))
	}
	var merged []string
	for _, layer := range runtime.GetLayers() {
		if layer.GetDir() == "" {
			merged = append(merged, dirOf(layer.GetId()))
		} else {
			errs = append(errs, mountAt(path.Join(guest.RuntimeDir, layer.GetDir()), dirOf(layer.GetId()), "", unix.MS_BIND, ""))
		}
	}
	return errors.Join(append(errs,
		merge(guest.RuntimeDir, merged),
		unix.Mount("", guest.RuntimeDir, "", unix.MS_REMOUNT|unix.MS_BIND|readOnly, ""),
		unix.Unmount(storeDir, unix.MNT_DETACH))...)
}

func create(name string, write func(file string) error) error {
	file := path.Join(guest.RuntimeDir, name)
	if err := os.MkdirAll(path.Dir(file), 0o755); err != nil {
		return err
	}
	return write(file)
}

// A source is one layer's entry of a folder.
type source struct {
	parent *os.File
	fs.DirEntry
}

// merge shows the entries of the folders in target, beside those that it has.
func merge(target string, folders []string) error {
	byName := map[string][]source{}
	for _, folder := range folders {
		parent, err := os.Open(folder)
		if err != nil {
			return err
		}
		defer parent.Close()
		entries, err := parent.ReadDir(0)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			byName[entry.Name()] = append(byName[entry.Name()], source{parent, entry})
		}
	}
	for name, sources := range byName {
		if err := show(path.Join(target, name), sources); err != nil {
			return err
		}
	}
	return nil
}

func show(target string, sources []source) error {
	last := sources[len(sources)-1]
	present, err := os.Lstat(target)
	isPackage := path.Base(path.Dir(target)) == "node_modules" && last.Name()[0] != '@'
	switch {
	case err != nil && (len(sources) == 1 || !last.IsDir() || isPackage):
		return boot.ShowEntry(int(last.parent.Fd()), last, target)
	case err == nil && !present.IsDir():
		return nil
	}
	var folders []string
	for _, s := range sources {
		if s.IsDir() {
			folders = append(folders, path.Join(s.parent.Name(), s.Name()))
		}
	}
	if err := os.MkdirAll(target, 0o755); err != nil {
		return err
	}
	return merge(target, folders)
}
