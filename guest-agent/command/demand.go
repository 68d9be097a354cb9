//go:build linux

package command

import (
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/guest-agent/readers"
)

const (
	// exactAsks is how many times stdin is fetched on demand before the client is told to
	// stream the rest. Each fetch costs a round trip to the client.
	exactAsks = 16
	// maxHeld bounds the system calls that are paused until the client answers. Any more
	// proceed without input.
	maxHeld = 1024
)

// A demand fetches one stream of input from the client only when a process waits for it, so
// that fend consumes no input that the command would have left unread. It looks for such a
// process only while the client has input, so a command with none costs nothing. A nil
// demand means that the client sends its input without being asked.
type demand struct {
	stream api.Input_Stream
	// file is the command's end, or a copy of that.
	file  *os.File
	input *readers.Input
	send  func(*api.Output)
	// changed wakes watch.
	changed chan struct{}

	mu sync.Mutex
	// pending says that the client may have input. asked says that a request for it is unanswered.
	pending, asked bool
	// queued counts the messages that have arrived, and are not all written yet.
	queued int
	asks   int
	// streaming says that the client sends all the rest without being asked. over says that no
	// call needs to wait for the client any more.
	streaming, over bool
	// held has the functions that resume the paused system calls.
	held []func()
}

func newDemand(stream api.Input_Stream, file *os.File, launcher int, send func(*api.Output)) (*demand, error) {
	d := &demand{stream: stream, file: file, send: send, changed: make(chan struct{}, 1), pending: true}
	return d, withFD(file, func(fd int) (err error) { d.input, err = readers.NewInput(fd, launcher); return err })
}

// hold pauses a system call that tests for input until the client has sent what it has.
// Outside a sandbox, that input would already be in the pipe. If hold returns true, it calls
// resume later.
func (d *demand) hold(call readers.Call, resume func()) bool {
	// Nearly every read of a long input ends here.
	if d == nil || !d.locked(func() bool { return d.expecting() && (!d.streaming || !hasUnread(d.file)) }) {
		return false
	}
	size := d.input.Asks(call)
	return size > 0 && d.locked(func() bool {
		if !d.expecting() || len(d.held) >= maxHeld {
			return false
		}
		if hasUnread(d.file) {
			// An earlier poll fetched only one line. Fetch the rest of this read's size, so that
			// it returns as much as it would outside a sandbox.
			if size -= unreadIn(d.file); size <= 0 || d.streaming || d.queued > 0 || d.stream == api.Input_STREAM_KEYS {
				return false
			}
		}
		d.held = append(d.held, resume)
		d.ask(size)
		return true
	})
}

// watch scans for a process that is blocked on the input, until the command has ended.
func (d *demand) watch(ended <-chan struct{}) {
	since, cost := time.Now(), time.Duration(0)
	for {
		var due <-chan time.Time
		if d.locked(d.mayAsk) {
			due = time.After(scanDelay(time.Since(since), cost))
		}
		select {
		case <-ended:
			return
		case <-d.changed:
			since = time.Now()
		case <-due:
			if !d.locked(d.mayAsk) || hasUnread(d.file) {
				continue
			}
			start := time.Now()
			if size := d.input.Scan(guest.UID); size > 0 {
				d.locked(func() bool { return !hasUnread(d.file) && d.ask(size) })
			}
			cost = time.Since(start)
		}
	}
}

// scanDelay grows with the time for which nobody has wanted the input, as when
// the user has pressed Enter at a dev server, until scans take 0.2% of a CPU.
func scanDelay(unwanted, cost time.Duration) time.Duration {
	longest := min(max(500*cost, 100*time.Millisecond), 2*time.Second)
	return min(max(unwanted/4, time.Millisecond), longest)
}

func (d *demand) locked(f func() bool) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return f()
}

// The caller of expecting, mayAsk and ask holds mu.

func (d *demand) expecting() bool { return !d.over && (d.pending || d.queued > 0) }

func (d *demand) mayAsk() bool {
	return d.pending && !d.over && !d.asked && !d.streaming && d.queued == 0
}

func (d *demand) ask(size int) bool {
	if !d.mayAsk() {
		return false
	}
	d.asked = true
	d.asks++
	d.streaming = d.stream == api.Input_STREAM_STDIN && d.asks > exactAsks
	wanted := &api.Wanted{Stream: d.stream, Size: uint32(min(size, api.ChunkSize)), Rest: d.streaming}
	go d.send(&api.Output{Output: &api.Output_Wanted{Wanted: wanted}}) // Output may be waiting for its reader.
	return true
}

// update applies a change, and resumes the paused calls if they no longer need to wait.
func (d *demand) update(change func() (release bool)) {
	if d == nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if change() || !d.expecting() {
		for _, resume := range d.held {
			resume()
		}
		d.held = nil
	} else if len(d.held) > 0 {
		d.ask(readers.Any) // These calls came while a message was being written, and missed it.
	}
	if d.mayAsk() {
		select {
		case d.changed <- struct{}{}:
		default:
		}
	}
}

// setPending records whether the client says that it has input.
func (d *demand) setPending(pending bool) {
	d.update(func() bool { d.pending, d.asked = pending, d.asked && pending; return false })
}

// arrived, wrote and finished are called as a message of input is received, written in part,
// and fully written.
func (d *demand) arrived() {
	d.update(func() bool { d.pending, d.asked, d.queued = true, false, d.queued+1; return false })
}

func (d *demand) wrote() { d.update(func() bool { return true }) }

func (d *demand) finished() { d.update(func() bool { d.queued--; return false }) }

// end stops pausing calls, because the input has ended or is sent without asking from now on.
func (d *demand) end() { d.update(func() bool { d.over = true; return true }) }

// hasUnread reports whether a read of file would find something.
func hasUnread(file *os.File) (unread bool) {
	_ = withFD(file, func(fd int) error {
		fds := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
		_, err := unix.Poll(fds, 0)
		unread = fds[0].Revents&unix.POLLIN != 0
		return err
	})
	return unread
}

// unreadIn returns how many bytes wait in file.
func unreadIn(file *os.File) (unread int) {
	_ = withFD(file, func(fd int) error {
		n, err := unix.IoctlGetUint32(fd, unix.TIOCINQ)
		unread = int(n)
		return err
	})
	return unread
}
