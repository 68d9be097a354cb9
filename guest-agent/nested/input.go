//go:build linux

package nested

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
)

var shells = []string{"sh", "bash", "dash", "zsh", "ksh"}

// inputIsAScript reports whether a shell above this process reads its commands from
// this one's input, as in `cat setup | bash`. A nested command could open that input
// again for writing, and so have the shell run what it likes under looser rules.
func inputIsAScript() bool {
	input, err := os.Stdin.Stat()
	if err != nil || input.Mode()&os.ModeCharDevice != 0 {
		return false
	}
	for pid := os.Getppid(); pid > 1; pid = parentOf(pid) {
		line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		theirs, err := os.Stat(fmt.Sprintf("/proc/%d/fd/0", pid))
		if err == nil && os.SameFile(input, theirs) && readsCommands(strings.Split(strings.TrimSuffix(string(line), "\x00"), "\x00")) {
			return true
		}
	}
	return false
}

// readsCommands reports whether argv is a shell that reads its commands from stdin: one with
// neither a script nor -c.
func readsCommands(argv []string) bool {
	if !slices.Contains(shells, strings.TrimPrefix(path.Base(argv[0]), "-")) {
		return false
	}
	for i, arg := range argv[1:] {
		letters := strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "--")
		switch before := argv[i]; {
		case letters && strings.Contains(arg, "c"):
			return false
		case letters && strings.Contains(arg, "s"), arg == "/dev/stdin":
			return true
		case !strings.HasPrefix(arg, "-") && (!strings.HasPrefix(before, "-") || !strings.HasSuffix(before, "o")):
			return false
		}
	}
	return true
}

func parentOf(pid int) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "\nPPid:\t")
	number, _, _ := strings.Cut(rest, "\n")
	parent, _ := strconv.Atoi(number)
	return parent
}
