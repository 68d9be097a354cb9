//go:build linux

package launch

import (
	"fmt"
	"path"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest"
)

// keepPlaces runs cover, which mounts over the temporary folder. If the project or its git
// folder is below /tmp, it then mounts them there again.
func keepPlaces(places guest.Places, cover func() error) error {
	sources := map[string]int{}
	for _, place := range []string{places.Project, places.Git} {
		entry, inTemp := guest.TempEntry(place)
		if _, opened := sources[entry]; !inTemp || opened {
			continue
		}
		source, err := openAt(unix.AT_FDCWD, entry)
		if err != nil {
			return fmt.Errorf("open %s: %w", entry, err)
		}
		defer unix.Close(source)
		sources[entry] = source
	}
	if err := cover(); err != nil {
		return err
	}
	for entry, source := range sources {
		if err := bindTree(source, entry); err != nil {
			return fmt.Errorf("give the command %s: %w", entry, err)
		}
	}
	return nil
}

// bindTree bind-mounts source at dir in one call. A detached copy would miss what the agent
// mounts meanwhile.
func bindTree(source int, dir string) error {
	target, err := makeBelow(path.Dir(dir), path.Base(dir))
	if err != nil {
		return err
	}
	defer unix.Close(target)
	return unix.Mount(fmt.Sprint("/proc/self/fd/", source), fmt.Sprint("/proc/self/fd/", target), "", unix.MS_BIND|unix.MS_REC, "")
}
