package tty

import (
	"errors"
	"io"
	"time"

	"golang.org/x/sys/unix"
)

// recheck is how often fend checks whether it may read the terminal. A shell sends no signal when it
// brings a running job to the foreground.
const recheck = 50 * time.Millisecond

// maxLine is the longest line that a terminal holds.
const maxLine = 4096

// AwaitKeys waits until there is input that fend may read for the command, and
// takes none of it. It gives up after about limit, unless that is negative.
func (t *Terminal) AwaitKeys(limit time.Duration) bool {
	for deadline := time.Now().Add(limit); ; {
		wait := limit
		t.mu.Lock()
		if limit < 0 && (t.claimed && t.before == nil || !t.Foreground()) {
			wait = recheck
		}
		t.mu.Unlock()
		ready := Readable(t.in, wait)
		if t.reading.TryLock() { // Otherwise a prompt is reading the keys.
			t.Reclaim()
			meant := ready && t.mayRead() && Readable(t.in, 0)
			t.reading.Unlock()
			if meant {
				return true
			}
		}
		if limit >= 0 && !time.Now().Before(deadline) {
			return false
		}
		if ready {
			time.Sleep(recheck)
		}
	}
}

// ErrNoKeys means that somebody else has taken the input that was there.
var ErrNoKeys = errors.New("no keys to read")

// ReadKeys returns what [Terminal.AwaitKeys] has found: a line, or keys once the
// terminal is claimed. It returns nothing for the end-of-file key.
func (t *Terminal) ReadKeys() ([]byte, error) {
	t.reading.Lock()
	defer t.reading.Unlock()
	if !t.mayRead() || !Readable(t.in, 0) {
		return nil, ErrNoKeys
	}
	keys, err := t.read()
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) {
		err = ErrNoKeys
	}
	return keys, err
}

func (t *Terminal) mayRead() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed || !t.Foreground() {
		return false
	}
	// If another program has taken the terminal out of line mode, the keys are for that program, such as
	// less in `fend npm ls | less`.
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
