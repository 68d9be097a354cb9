package watch

import "golang.org/x/sys/unix"

// isNetworkFS reports whether dir may be changed by another machine, which raises no event here.
func isNetworkFS(dir string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(dir, &stat) == nil && stat.Flags&unix.MNT_LOCAL == 0
}
