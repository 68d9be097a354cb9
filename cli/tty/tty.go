// Package tty shares the user's terminal between a sandboxed command, fend's questions, and the other
// programs of a pipeline. Start with [Open]. A [Filter] removes dangerous escape sequences, and a
// [Prompt] asks a question.
package tty

import (
	"bytes"
	"errors"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// A Terminal is the one that some of fend's standard streams are on. It is left
// as it is until the command claims it. Its methods may be called from any goroutine.
type Terminal struct {
	// Streams says which of stdin, stdout and stderr are on it.
	Streams [3]bool
	in, out int
	// found are the settings that it had when fend started.
	found unix.Termios

	// reading is held by whoever takes keys from it.
	reading sync.Mutex

	mu      sync.Mutex
	claimed bool
	// before holds, while it is in raw mode, the settings to go back to.
	before *unix.Termios
	closed bool
	screen screen
	// narrowed makes the window seem a column narrower.
	narrowed bool
}

// Open returns nil if no standard stream is a terminal.
func Open() *Terminal {
	t := &Terminal{in: -1, out: -1}
	for _, fd := range []int{unix.Stdin, unix.Stderr, unix.Stdout} {
		if term.IsTerminal(fd) {
			t.Streams[fd], t.out = true, fd
		}
	}
	if t.out < 0 {
		return nil
	}
	// A shell opens its terminal for both reading and writing, whichever stream it is.
	t.in = t.out
	if t.Streams[unix.Stdin] {
		t.in = unix.Stdin
	}
	if !t.Streams[unix.Stdin] || t.out == unix.Stdin {
		t.preferControlling()
	}
	t.found = t.settings()
	return t
}

// preferControlling switches to /dev/tty if that is the same terminal, because a standard stream may
// be open in one direction only.
func (t *Terminal) preferControlling() {
	if _, err := unix.IoctlGetInt(t.in, unix.TIOCGPGRP); err != nil {
		return
	}
	if fd, err := unix.Open("/dev/tty", unix.O_RDWR|unix.O_CLOEXEC, 0); err == nil {
		t.in, t.out = fd, fd
	}
}

func (t *Terminal) settings() unix.Termios {
	settings, err := unix.IoctlGetTermios(t.in, getSettings)
	if err != nil {
		return unix.Termios{}
	}
	return *settings
}

// Size returns the window's size, which is zero if it is unknown.
func (t *Terminal) Size() (rows, columns int) {
	columns, rows, _ = term.GetSize(t.out)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.narrowed && columns > 1 {
		columns--
	}
	return rows, columns
}

// requestRedraw makes the command draw its whole screen. Many programs do that
// only if the size has really changed, so the window seems narrower for a moment.
func (t *Terminal) requestRedraw() {
	narrow := func(narrowed bool) {
		t.mu.Lock()
		t.narrowed = narrowed
		t.mu.Unlock()
		_ = unix.Kill(unix.Getpid(), unix.SIGWINCH) // fend passes the size on when it gets this
	}
	narrow(true)
	time.AfterFunc(300*time.Millisecond, func() { narrow(false) })
}

// FullScreen reports whether a line of fend's would be drawn into the command's screen.
func (t *Terminal) FullScreen() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.screen.isFull()
}

// Erase returns the key that deletes a character.
func (t *Terminal) Erase() byte { return t.found.Cc[unix.VERASE] }

// Foreground reports whether fend may read the terminal and change its settings.
func (t *Terminal) Foreground() bool {
	group, err := unix.IoctlGetInt(t.in, unix.TIOCGPGRP)
	// Job control does not reach a terminal that is not the controlling one.
	return err != nil || int(int32(group)) == unix.Getpgrp()
}

// Claim puts the terminal in raw mode, now or once fend is in the foreground.
func (t *Terminal) Claim() {
	t.mu.Lock()
	t.claimed = true
	t.mu.Unlock()
	t.Reclaim()
}

// Reclaim returns to raw mode after [Terminal.Release], if the command wants it.
func (t *Terminal) Reclaim() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.claimed || t.before != nil || t.closed || !t.Foreground() {
		return
	}
	before := t.settings()
	raw := before
	raw.Iflag &^= unix.IGNBRK | unix.BRKINT | unix.PARMRK | unix.ISTRIP | unix.INLCR | unix.IGNCR | unix.ICRNL | unix.IXON
	raw.Lflag &^= unix.ECHO | unix.ECHONL | unix.ICANON | unix.ISIG | unix.IEXTEN
	raw.Cc[unix.VMIN], raw.Cc[unix.VTIME] = 1, 0
	// The rest of a pipeline still counts on its newlines being translated.
	if t.Streams[unix.Stdout] {
		raw.Oflag &^= unix.OPOST
	}
	if unix.IoctlSetTermios(t.in, setSettings, &raw) == nil {
		t.before = &before
	}
}

// Release puts the terminal's settings back, and reports whether it was in raw mode.
func (t *Terminal) Release() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	before := t.before
	t.before = nil
	// In the background the shell has taken over, and has put its own back.
	if before != nil && t.Foreground() {
		_ = unix.IoctlSetTermios(t.in, setSettings, before) // fails only if the terminal is gone
	}
	return before != nil
}

// Close releases the terminal for good.
func (t *Terminal) Close() {
	t.mu.Lock()
	t.closed = true
	t.mu.Unlock()
	t.Release()
}

// Write shows what a terminal in the sandbox has put out, or fend's own text.
// Lines end in CR LF, and the user's terminal is kept from adding a second CR.
func (t *Terminal) Write(output []byte) (int, error) {
	t.mu.Lock()
	t.screen.follow(output)
	t.mu.Unlock()
	return len(output), t.show(output)
}

func (t *Terminal) show(output []byte) error {
	const translates = unix.OPOST | unix.ONLCR
	shown := output
	if t.settings().Oflag&translates == translates {
		shown = bytes.ReplaceAll(output, []byte("\r\n"), []byte("\n"))
	}
	return WriteAll(t.out, shown)
}

// WriteAll writes to a descriptor that another program may have made non-blocking.
func WriteAll(fd int, data []byte) error {
	for len(data) > 0 {
		n, err := unix.Write(fd, data)
		switch {
		case errors.Is(err, unix.EAGAIN):
			var writable unix.FdSet
			writable.Set(fd)
			_, _ = unix.Select(fd+1, nil, &writable, nil, nil) // the next write tells
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return err
		default:
			data = data[n:]
		}
	}
	return nil
}

// Readable waits until a read of fd would not block, for at most limit unless
// that is negative. It uses select, since macOS cannot poll a terminal.
func Readable(fd int, limit time.Duration) bool {
	for {
		var readable unix.FdSet
		readable.Set(fd)
		var timeout *unix.Timeval
		if limit >= 0 {
			timeout = new(unix.NsecToTimeval(limit.Nanoseconds()))
		}
		if n, err := unix.Select(fd+1, &readable, nil, nil, timeout); !errors.Is(err, unix.EINTR) {
			return n > 0 || err != nil
		}
	}
}

// AtEnd reports whether fd is a pipe or a socket with nothing more to come.
func AtEnd(fd int) bool {
	if !Readable(fd, 0) {
		return false
	}
	unread, err := unix.IoctlGetInt(fd, countUnread)
	return err == nil && unread == 0
}
