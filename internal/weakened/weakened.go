//go:build weakened

package weakened

import (
	"os"
	"path/filepath"
	"strings"
)

// Build reports whether this is the weakened build.
const Build = true

var off = func() string {
	self, _ := os.Executable()
	text, _ := os.ReadFile(filepath.Join(filepath.Dir(self), "off"))
	return string(text)
}()

// Off reports whether the guard is off.
func Off(guard string) bool { return off == guard }

// OffFor is [Off] for a guard that is followed by a value, and returns that value.
func OffFor(guard string) (value string, isOff bool) { return strings.CutPrefix(off, guard) }
