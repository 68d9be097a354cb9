package project

import (
	"os"
	"path/filepath"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// storedSpelling returns dir in the letter case that is on disk, so that
// ~/Shop and ~/shop are one project with one policy.
func storedSpelling(dir string) string {
	file, err := os.Open(dir)
	if err != nil {
		return dir
	}
	defer file.Close()
	path := make([]byte, unix.PathMax)
	// The address travels as an integer, so the buffer must not move.
	var pinner runtime.Pinner
	pinner.Pin(&path[0])
	defer pinner.Unpin()
	if _, err := unix.FcntlInt(file.Fd(), unix.F_GETPATH, int(uintptr(unsafe.Pointer(&path[0])))); err != nil {
		return dir
	}
	return unix.ByteSliceToString(path)
}

// routesTo adds the route through the data volume, which firmlinks hide.
func routesTo(path string) []string {
	return []string{path, filepath.Join("/System/Volumes/Data", path)}
}
