//go:build linux

package command

import (
	"errors"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api"
)

var buffers = sync.Pool{New: func() any { return new([api.ChunkSize]byte) }}

const (
	// A pipe that a command has filled is enlarged, so that fewer and fuller messages carry
	// its output. Pipes start small because the kernel limits each user's total pipe memory.
	usualPipe = 64 << 10
	busyPipe  = 4 * api.ChunkSize
	// maxLeftover is more than a pipe can hold.
	maxLeftover = 2 << 20
)

// pump passes on what the command writes to file. Once interrupted, it passes
// on what is still buffered and does not wait for the end of the file, which
// never comes if the command has handed the descriptor to another. emit must
// be done with the data when it returns.
func pump(file *os.File, emit func([]byte)) {
	buffer, _ := buffers.Get().(*[api.ChunkSize]byte)
	defer buffers.Put(buffer)
	enlarge := sync.OnceFunc(func() {
		_ = withFD(file, func(fd int) error { // a small pipe is only slower
			_, err := unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, busyPipe)
			return err
		})
	})
	for {
		n, err := file.Read(buffer[:])
		if errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
		if err != nil {
			return
		}
		if n == usualPipe {
			enlarge()
		}
		emit(buffer[:n])
	}
	for drained := 0; drained < maxLeftover; {
		var n int
		if withFD(file, func(fd int) (err error) { n, err = unix.Read(fd, buffer[:]); return err }) != nil || n == 0 {
			return
		}
		emit(buffer[:n])
		drained += n
	}
}

// interrupt wakes whatever waits on files, some of which may be nil or closed.
func interrupt(files ...*os.File) {
	for _, file := range files {
		_ = file.SetDeadline(time.Unix(1, 0))
	}
}

// withFD calls use with file's descriptor. It avoids file.Fd, which would make the file blocking.
func withFD(file *os.File, use func(fd int) error) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	var useErr error
	if err := raw.Control(func(fd uintptr) { useErr = use(int(fd)) }); err != nil {
		return err
	}
	return useErr
}

// stdin feeds the command's standard input.
type stdin struct {
	// queue ends in nil at the end of the input.
	queue chan []byte
	pipe  *os.File
	// unread is a read end of the pipe. With it the agent can count the unread bytes, and
	// unlike a second write end it does not delay the command's EOF.
	unread *os.File
	demand *demand
	// written is complete once feed returns.
	written int64
}

func newStdin(pipe *os.File) (*stdin, error) {
	in := &stdin{queue: make(chan []byte, api.InputWindow+1), pipe: pipe}
	return in, withFD(pipe, func(fd int) (err error) {
		in.unread, err = os.OpenFile(selfFD(fd), os.O_RDONLY|unix.O_NONBLOCK, 0)
		return err
	})
}

func (in *stdin) feed(ended <-chan struct{}, send func(*api.Output)) {
	for {
		select {
		case <-ended:
			return
		case data := <-in.queue:
			if data == nil {
				in.pipe.Close()
				in.demand.end()
				continue
			}
			err := in.write(data)
			in.demand.finished()
			if err == nil {
				send(&api.Output{Output: &api.Output_StdinTaken{StdinTaken: true}})
			}
		}
	}
}

// write writes data to the pipe. It notifies demand after each attempt, because a paused
// read must be resumed to make room for the rest.
func (in *stdin) write(data []byte) error {
	raw, err := in.pipe.SyscallConn()
	if err != nil {
		return err
	}
	var writeErr error
	err = raw.Write(func(fd uintptr) (done bool) {
		for len(data) > 0 && writeErr == nil {
			n, err := unix.Write(int(fd), data)
			in.demand.wrote()
			if errors.Is(err, unix.EAGAIN) {
				return false
			}
			if writeErr = err; err == nil {
				data, in.written = data[n:], in.written+int64(n)
			}
		}
		return true
	})
	return errors.Join(err, writeErr)
}

// taken returns how much the command has read, once feed has returned.
func (in *stdin) taken() int64 { return in.written - int64(unreadIn(in.unread)) }
