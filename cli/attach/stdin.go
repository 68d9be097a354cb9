package attach

import (
	"errors"
	"io"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/cli/tty"
)

// A window counts the messages that the command has not taken yet.
type window chan struct{}

func newWindow() window { return make(window, api.InputWindow) }

func (w window) take() { w <- struct{}{} }

func (w window) give() {
	select {
	case <-w:
	default:
	}
}

// stdin passes on a standard input that is a pipe or a file.
type stdin struct {
	window window
	// start is a file's offset, which is left alone until the command has said
	// how much it read. It is negative for a pipe.
	start int64
	sent  atomic.Int64
	// onDemand is nil where reading ahead loses nothing: for a file, whose offset is set afterwards, and
	// for a pipe that has already ended.
	onDemand *onDemand
}

func newStdin(regular bool) *stdin {
	if regular {
		if offset, err := unix.Seek(unix.Stdin, 0, io.SeekCurrent); err == nil {
			return &stdin{window: newWindow(), start: offset}
		}
	}
	in := &stdin{window: newWindow(), start: -1}
	if !tty.AtEnd(unix.Stdin) {
		in.onDemand = newOnDemand(api.Input_STREAM_STDIN)
	}
	return in
}

func (in *stdin) forward(send func(*api.Input)) {
	buffer, lsp := make([]byte, api.ChunkSize), lspInput{done: in.start >= 0}
	for {
		in.window.take()
		n, err := in.next(buffer, send)
		if n <= 0 || err != nil {
			send(&api.Input{Input: &api.Input_Close{Close: api.Input_STREAM_STDIN}})
			return
		}
		lsp.replaceProcessID(buffer[:n])
		in.sent.Add(int64(n))
		send(&api.Input{Input: &api.Input_Stdin{Stdin: buffer[:n]}})
	}
}

func (in *stdin) next(buffer []byte, send func(*api.Input)) (int, error) {
	if in.start >= 0 {
		return unix.Pread(unix.Stdin, buffer, in.start+in.sent.Load())
	}
	if in.onDemand == nil {
		return read(buffer)
	}
	// Passing on the end of input takes nothing from the next reader, so it need not wait for a request.
	size := in.onDemand.await(func(limit time.Duration) bool {
		ready := tty.Readable(unix.Stdin, limit)
		if ready && !in.onDemand.restWanted() && tty.AtEnd(unix.Stdin) {
			in.onDemand.wantRest()
		}
		return ready
	}, send)
	if size == 1 {
		return readLine(buffer)
	}
	return read(buffer[:size])
}

// readLine takes what is there of one line, and no more.
func readLine(buffer []byte) (n int, err error) {
	const longest = 4096 // Each byte costs two system calls.
	for n == 0 || (n < longest && buffer[n-1] != '\n' && tty.Readable(unix.Stdin, 0)) {
		if got, err := read(buffer[n : n+1]); got <= 0 {
			if n == 0 {
				return got, err
			}
			break
		}
		n++
	}
	return n, nil
}

func read(buffer []byte) (int, error) {
	for {
		n, err := unix.Read(unix.Stdin, buffer)
		if !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR) {
			return n, err
		}
		tty.Readable(unix.Stdin, -1)
	}
}

// unread leaves the rest of a file to the next reader, as in `while read …; done <file`.
func (in *stdin) unread(read int64) {
	if in.start >= 0 {
		_, _ = unix.Seek(unix.Stdin, in.start+min(max(read, 0), in.sent.Load()), io.SeekStart)
	}
}
