// Package procfs reads what Linux's /proc says of a process.
package procfs

import (
	"os"
	"strconv"
)

// Path returns the path of an entry, such as "exe", in a process's folder.
func Path(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// Read returns the content of an entry, or "" if the process has ended, as it may at any moment.
func Read(pid int, name string) string {
	content, _ := os.ReadFile(Path(pid, name))
	return string(content)
}
