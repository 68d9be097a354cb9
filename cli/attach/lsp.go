package attach

import (
	"bytes"
	"regexp"
	"strconv"

	"golang.org/x/sys/unix"
)

// An editor tells a language server its own process id, and the server ends once no
// such process exists. None does in the sandbox, so the server is given the id of the
// command's launcher, which lives for as long as the command does.

// maxFirstMessage bounds the search, in bytes of input.
const maxFirstMessage = 256 << 10

var processID = regexp.MustCompile(`"processId"\s*:\s*(\d+)\s*[,}]`)

// An lspInput follows a pipe's first message. Its zero value is at the start.
type lspInput struct {
	seen int
	done bool
}

// replaceProcessID changes the next chunk in place, and keeps its length.
func (in *lspInput) replaceProcessID(chunk []byte) {
	if in.done = in.done || in.seen > maxFirstMessage || in.seen == 0 && !bytes.HasPrefix(chunk, []byte("Content-")); in.done {
		return
	}
	in.seen += len(chunk)
	match := processID.FindSubmatch(chunk)
	if in.done = match != nil; match == nil {
		return
	}
	// A replayed recording names a process that has ended, and is left as it is.
	if pid, err := strconv.ParseInt(string(match[1]), 10, 32); err == nil && pid > 0 && unix.Kill(int(pid), 0) == nil {
		copy(match[1], "1"+string(bytes.Repeat([]byte(" "), len(match[1]))))
	}
}
