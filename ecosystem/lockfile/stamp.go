package lockfile

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// Stamp returns a text that changes whenever a lockfile that [Find] or [FindPython] might
// read changes. It reads none of them, and is empty if there is none.
func Stamp(root, subdir string) string {
	var stamp []byte
	for dir := path.Clean(subdir); ; dir = path.Dir(dir) {
		for _, f := range slices.Concat(formats, pythonFormats) {
			if info, err := os.Lstat(filepath.Join(root, dir, f.name)); err == nil {
				stamp = fmt.Appendln(stamp, dir, f.name, info.Size(), info.ModTime().UnixNano())
			}
		}
		if dir == path.Dir(dir) {
			return string(stamp)
		}
	}
}
