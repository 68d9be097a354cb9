package share

import (
	"fmt"
	"os"
)

// Main fails: on macOS, Virtualization.framework serves the project folder.
func Main([]string) int {
	fmt.Fprintln(os.Stderr, "the file server for QEMU runs on Linux only")
	return 1
}
