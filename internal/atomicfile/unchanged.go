package atomicfile

import "os"

// Unchanged reports whether two looks at a path found the same file, with no write
// in between. Nil stands for no file.
func Unchanged(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}
