//go:build linux

package boot

import (
	"os"
	"strconv"
	"strings"

	"github.com/fend-dev/fend/api/guest"
)

// filesPerCall is how many files the filter comes to know between its calls of Crowded.
const filesPerCall = 2048

// shareFiles returns how many cached files the host's file server can bear, or 0 for any number.
func shareFiles() int {
	line, _ := os.ReadFile("/proc/cmdline")
	for word := range strings.FieldsSeq(string(line)) {
		if value, ok := strings.CutPrefix(word, guest.ShareFilesOption); ok {
			limit, _ := strconv.Atoi(value)
			return limit
		}
	}
	return 0
}

// trimmer returns a function for the filter's Crowded, which has the kernel forget
// unused files once half of limit may be cached. The other half is for open files,
// and for what comes during the drop: the filter takes part in it, so cannot wait for it.
func trimmer(limit int) func() {
	if limit <= 0 {
		return nil
	}
	calls := make(chan struct{}, 1)
	go func() { // for the life of the guest
		for {
			for range max(limit/2/filesPerCall, 1) {
				<-calls
			}
			_ = os.WriteFile("/proc/sys/vm/drop_caches", []byte("2"), 0) // the next round tries again
		}
	}()
	return func() {
		select {
		case calls <- struct{}{}:
		default:
		}
	}
}
