//go:build linux

// Package readers finds out whether a process waits for a command's input, so
// that none is taken from the user before that.
//
// It looks at system calls from two sources. [Input.Scan] finds in /proc those
// that are blocked. Those that would not block, such as a poll with no timeout,
// are over too soon for that: [Filter] has seccomp report them before they start.
package readers

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Special sizes of wanted input. Any other size is the length that the process passed to read.
const (
	// Line asks for one line. A shell reads byte by byte, so as to take no more than that.
	Line = 1
	// Any is for a process whose next read is not known.
	Any = 1 << 30
)

// An Input is the pipe or the terminal that a command reads.
type Input struct {
	id       fileID
	terminal bool
	// launcher leads the session of the command's processes.
	launcher int
	// retries has the processes in which the last scan found the input non-blocking. hidden
	// has those that it was not allowed to inspect.
	retries map[int]readCount
	hidden  []int
}

type fileID struct {
	major, minor uint32
	inode        uint64
}

// NewInput describes the input of which the caller has the descriptor fd.
func NewInput(fd, launcher int) (*Input, error) {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return nil, os.NewSyscallError("fstat", err)
	}
	id := fileID{unix.Major(stat.Dev), unix.Minor(stat.Dev), stat.Ino}
	return &Input{id: id, terminal: stat.Mode&unix.S_IFMT == unix.S_IFCHR, launcher: launcher}, nil
}

// isAt reports whether the process's descriptor fd leads to the input.
func (in *Input) isAt(pid, fd int) bool {
	var stat unix.Statx_t
	// AT_STATX_DONT_SYNC keeps the agent from sending its own file system a request, if fd is
	// a file of the project.
	if unix.Statx(unix.AT_FDCWD, fmt.Sprintf("/proc/%d/fd/%d", pid, fd), unix.AT_STATX_DONT_SYNC, unix.STATX_INO|unix.STATX_TYPE, &stat) != nil {
		return false
	}
	const ttyMajor, ttyMinor = 5, 0
	if in.terminal && stat.Mode&unix.S_IFMT == unix.S_IFCHR && stat.Rdev_major == ttyMajor && stat.Rdev_minor == ttyMinor {
		return statusOf(pid).session == in.launcher // /dev/tty
	}
	return fileID{stat.Dev_major, stat.Dev_minor, stat.Ino} == in.id
}

// read returns a file of the process's in /proc.
func read(pid int, name string) (string, error) {
	content, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/" + name)
	return string(content), err
}

// numbered lists the entries of a folder in /proc that are numbers.
func numbered(path string) (numbers []int, err error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	for _, name := range names {
		if number, err := strconv.Atoi(name); err == nil {
			numbers = append(numbers, number)
		}
	}
	return numbers, err
}

// field returns the number that follows key in text, or 0.
func field(text, key string, base int) uint64 {
	_, rest, _ := strings.Cut(text, key)
	for word := range strings.FieldsSeq(rest) {
		number, _ := strconv.ParseUint(word, base, 64)
		return number
	}
	return 0
}

// A status is from /proc/PID/stat. It is zero for a process that has ended.
type status struct {
	state           string
	parent, session int
	flags           int
}

func statusOf(pid int) (s status) {
	text, _ := read(pid, "stat")
	// The program's name comes first, and may hold anything.
	if fields := strings.Fields(text[strings.LastIndexByte(text, ')')+1:]); len(fields) > 6 {
		s.state = fields[0]
		s.parent, _ = strconv.Atoi(fields[1])
		s.session, _ = strconv.Atoi(fields[3])
		s.flags, _ = strconv.Atoi(fields[6])
	}
	return s
}
