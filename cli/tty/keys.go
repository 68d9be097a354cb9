package tty

import (
	"errors"
	"io"
	"time"

	"golang.org/x/sys/unix"
)

// recheck is how often fend looks whether a terminal has become its to read. A
// shell sends no signal when it brings a running job to the foreground.
const recheck = 50 * time.Millisecond

// maxLine is the longest line that a terminal holds.
const maxLine = 4096

// ReadKeys waits for input that is meant for the command: a line, or keys once
// the terminal is claimed. It returns nothing for the end-of-file key, and an
// error once the terminal is gone.
func (t *Terminal) ReadKeys() ([]byte, error) {
	for {
		t.mu.Lock()
		limit := time.Duration(-1)
		if t.claimed && t.before == nil || !t.Foreground() {
			limit = recheck
		}
		t.mu.Unlock()
		ready := Readable(t.in, limit)

		t.reading.Lock()
		t.Reclaim()
		if !ready || !t.mayRead() || !Readable(t.in, 0) {
			t.reading.Unlock()
			if ready {
				time.Sleep(recheck)
			}
			continue
		}
		keys, err := t.read()
		t.reading.Unlock()
		if !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR) {
			return keys, err
		}
	}
}

func (t *Terminal) mayRead() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed || !t.Foreground() {
		return false
	}
	// Out of line mode, and not by fend's doing: a pager down the pipe has the keys.
	return t.before != nil || t.Streams[unix.Stdout] || t.settings().Lflag&unix.ICANON != 0
}

func (t *Terminal) read() ([]byte, error) {
	keys := make([]byte, maxLine)
	n, err := unix.Read(t.in, keys)
	if err != nil {
		return nil, err
	}
	// A terminal that has hung up reads as empty too, and has no settings.
	if n == 0 && t.settings().Lflag&unix.ICANON == 0 {
		return nil, io.EOF
	}
	return keys[:n], nil
}
