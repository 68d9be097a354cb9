//go:build linux

package harness

import (
	"io"
	"os"
	"regexp"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// Prompt is the host shell's, as a pattern.
const Prompt = `host\$ `

// A Terminal is a window of 24 by 80 with an interactive shell on the host.
type Terminal struct {
	master *os.File
	screen buffer
	// seen is how much of the screen earlier expectations have used.
	seen int
}

// Terminal opens one in the folder, and waits for its prompt.
func (f Folder) Terminal(t *testing.T) *Terminal {
	t.Helper()
	master, tty, err := pty.Open()
	Check(t, err)
	defer tty.Close()
	// Only a non-blocking file can be closed while it is being read.
	fd, err := unix.FcntlInt(master.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	Check(t, err)
	Check(t, master.Close())
	Check(t, unix.SetNonblock(fd, true))
	term := &Terminal{master: os.NewFile(uintptr(fd), "terminal")}
	t.Cleanup(term.Close)
	term.Resize(t, 24, 80)

	shell := f.With("PS1=host$ ", "HISTFILE=/dev/null").Command("bash", "--norc", "--noprofile", "--noediting", "-i")
	shell.Stdin, shell.Stdout, shell.Stderr = tty, tty, tty
	shell.SysProcAttr.Setctty = true
	Start(t, shell)
	go io.Copy(&term.screen, term.master) //nolint:errcheck // it ends when the terminal closes
	term.Expect(t, Prompt)
	return term
}

// Type types keys. Enter is "\r".
func (term *Terminal) Type(t *testing.T, keys string) {
	t.Helper()
	_, err := term.master.WriteString(keys)
	Check(t, err)
}

// Run types a line, and waits for its echo.
func (term *Terminal) Run(t *testing.T, line string) {
	t.Helper()
	term.Type(t, line+"\r")
	term.Expect(t, regexp.QuoteMeta(line)+`\r\n`)
}

// Expect waits until what follows the last match matches pattern, and returns
// all up to the end of the match.
func (term *Terminal) Expect(t *testing.T, pattern string) string {
	t.Helper()
	expected := regexp.MustCompile(pattern)
	var shown string
	var match []int
	if !Await(func() bool {
		shown = term.screen.String()[term.seen:]
		match = expected.FindStringIndex(shown)
		return match != nil
	}) {
		t.Fatalf("the terminal never showed %q; it went on with %q", pattern, shown)
	}
	term.seen += match[1]
	return shown[:match[1]]
}

// ExpectStatus waits for the prompt, and checks the last command's status.
func (term *Terminal) ExpectStatus(t *testing.T, status string) {
	t.Helper()
	term.Expect(t, Prompt)
	term.Run(t, `echo "status $?"`)
	if got := term.Expect(t, Prompt); got != "status "+status+"\r\nhost$ " {
		t.Fatalf("want status %s, got %q", status, got)
	}
}

// Screen returns all that was ever shown.
func (term *Terminal) Screen() string { return term.screen.String() }

func (term *Terminal) control(t *testing.T, use func(fd int) error) {
	t.Helper()
	raw, err := term.master.SyscallConn()
	Check(t, err)
	Check(t, raw.Control(func(fd uintptr) { err = use(int(fd)) }))
	Check(t, err)
}

// Resize changes the window's size.
func (term *Terminal) Resize(t *testing.T, rows, columns uint16) {
	t.Helper()
	term.control(t, func(fd int) error {
		return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: rows, Col: columns})
	})
}

// Settings returns what `stty -g` would.
func (term *Terminal) Settings(t *testing.T) (settings unix.Termios) {
	t.Helper()
	term.control(t, func(fd int) error {
		got, err := unix.IoctlGetTermios(fd, unix.TCGETS)
		if err == nil {
			settings = *got
		}
		return err
	})
	return settings
}

// Foreground returns the process id of the leader of the foreground job.
func (term *Terminal) Foreground(t *testing.T) int {
	t.Helper()
	var leader uint32
	term.control(t, func(fd int) (err error) { leader, err = unix.IoctlGetUint32(fd, unix.TIOCGPGRP); return err })
	return int(leader)
}

// Close closes the window.
func (term *Terminal) Close() { term.master.Close() }
