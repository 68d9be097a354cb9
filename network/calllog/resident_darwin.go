package calllog

import "os"

// macOS does not count a file's clean pages in a process's footprint.
func evictPages(*os.File) {}
