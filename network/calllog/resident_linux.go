package calllog

import (
	"fmt"
	"os"
	"strings"
	"syscall"
)

// evictPages asks the kernel where file is mapped. bbolt does not tell the
// length, and the same advice on any other memory would erase it.
func evictPages(file *os.File) {
	path, err := os.Readlink(fmt.Sprint("/proc/self/fd/", file.Fd()))
	if err != nil {
		return
	}
	mappings, _ := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(mappings)) {
		if !strings.HasSuffix(line, " "+path+"\n") {
			continue
		}
		var start, end uintptr
		if _, err := fmt.Sscanf(line, "%x-%x r--s", &start, &end); err == nil {
			_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, start, end-start, syscall.MADV_DONTNEED) // it is only advice
		}
	}
}
