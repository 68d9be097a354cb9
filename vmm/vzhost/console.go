package vzhost

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"syscall"

	"github.com/fend-dev/fend/vmm"
)

// panicEnd is the last line that a kernel prints when it panics and stays put.
// A command cannot forge it, since only the agent and the kernel hold the console.
var panicEnd = regexp.MustCompile(`---\[ end (Kernel panic - not syncing: [^\r\n]*) \]---`)

// A console receives the guest's output. The framework writes that to a path,
// without limit; so the path is a FIFO, and only the tail is kept.
type console struct {
	tail vmm.Tail
	// Holding a writer keeps the reader from an early end of file.
	reader, writer *os.File
}

func openConsole(path string) (*console, error) {
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		return nil, fmt.Errorf("make the console %s: %w", path, err)
	}
	// Both ends block: Go cannot poll a FIFO on macOS. O_NONBLOCK is for the open alone.
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("open the console %s: %w", path, err)
	}
	err = syscall.SetNonblock(fd, false)
	c := &console{reader: os.NewFile(uintptr(fd), path)}
	if err == nil {
		c.writer, err = os.OpenFile(path, os.O_WRONLY, 0)
	}
	if err != nil {
		_ = c.reader.Close()
		return nil, fmt.Errorf("open the console: %w", err)
	}
	return c, nil
}

// watch reads until every writer has closed, and reports a kernel panic.
func (c *console) watch(panicked func(message string)) {
	buf := make([]byte, 32<<10)
	for output := io.TeeReader(c.reader, &c.tail); ; {
		if _, err := output.Read(buf); err != nil {
			return
		}
		if match := panicEnd.FindStringSubmatch(c.tail.String()); match != nil {
			panicked(match[1])
		}
	}
}
