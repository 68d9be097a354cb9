//go:build linux

package command

import (
	"os"
	"strconv"
	"strings"
)

// A process may end at any moment, so these readers take errors for absence.

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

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

// procNumber returns the number on the line that starts with key, or 0.
func procNumber(path, key string) int {
	content, _ := os.ReadFile(path)
	_, rest, _ := strings.Cut(string(content), "\n"+key)
	value, _, _ := strings.Cut(rest, "\n")
	number, _ := strconv.Atoi(strings.TrimSpace(value))
	return number
}
