package share

import (
	"time"

	"golang.org/x/sys/unix"
)

// VirtioFS cannot tell a guest that something has changed, so the guest may cache almost
// nothing. It looks up every file's name each time, and each read goes to the host.
const (
	// folderLifetime lets one lookup of a folder serve the paths that follow. If the
	// host has replaced the folder meanwhile, a request in it has the guest look again.
	folderLifetime = 20 * time.Millisecond
	// lookupLifetime lets the attributes that come with a name serve the permission check
	// that follows. The guest rounds it up to its next tick or two.
	lookupLifetime = time.Nanosecond
)

// nameLifetime is how long the guest may trust that a name leads to the file st.
func nameLifetime(st *unix.Statx_t) time.Duration {
	if st.Mode&unix.S_IFMT == unix.S_IFDIR {
		return folderLifetime
	}
	return 0
}
