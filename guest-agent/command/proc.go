//go:build linux

package command

import (
	"os"
	"strconv"
	"strings"
)

// A process may end at any moment, so these functions return nothing on an error.

func selfFD(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

func dirNames(path string) []string {
	dir, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(-1)
	return names
}

// lastNumber returns the number that ends the line which starts with key, or 0.
func lastNumber(content, key string) int {
	_, rest, _ := strings.Cut(content, "\n"+key)
	value, _, _ := strings.Cut(rest, "\n")
	number, _ := strconv.Atoi(value[strings.LastIndexAny(value, " \t")+1:])
	return number
}
