//go:build linux

package command

import (
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/guest-agent/launch"
)

// terminal is the agent's side of a command's pseudo-terminal.
//
// Until the command changes the settings, the user's own terminal keeps echoing, editing and
// raising signals, as it does outside a sandbox, and this one receives finished lines. That
// lets fend share a terminal with a pager, run in the background, and be interrupted
// together with its script. Once the command changes the settings, the terminal is
// "claimed".
type terminal struct {
	queue       chan []byte
	master, tty *os.File
	initial     unix.Termios
	claimed     atomic.Bool
	// demand fetches lines. A claimed terminal gets every key without asking, since Ctrl-C is
	// then a key too.
	demand *demand
}

func newTerminal(streams *launch.Streams) *terminal {
	return &terminal{
		queue:  make(chan []byte, api.InputWindow),
		master: streams.Terminal, tty: streams.TTY, initial: streams.Settings,
	}
}

// relay passes on one packet from the master side: data, or a notice that the settings were written.
func (t *terminal) relay(packet []byte, send func(*api.Output)) {
	if packet[0] == unix.TIOCPKT_DATA {
		send(&api.Output{Output: &api.Output_Terminal{Terminal: packet[1:]}})
		return
	}
	// Many programs, Node among them, write back the settings that they found.
	if !t.claimed.Load() && t.settings() != t.initial {
		t.claimed.Store(true)
		t.demand.end()
		send(&api.Output{Output: &api.Output_TerminalClaimed{TerminalClaimed: true}})
	}
}

func (t *terminal) settings() (settings unix.Termios) {
	_ = withFD(t.master, func(fd int) error {
		got, err := unix.IoctlGetTermios(fd, unix.TCGETS)
		if err == nil {
			settings = *got
		}
		return err
	})
	return settings
}

func (t *terminal) feed(ended <-chan struct{}, send func(*api.Output)) {
	for {
		var keys []byte
		select {
		case <-ended:
			return
		case keys = <-t.queue:
		}
		// With EXTPROC the kernel would run lines together, and would take the
		// end-of-file key for data unless it stands alone.
		for !t.claimed.Load() && hasUnread(t.tty) {
			select {
			case <-ended:
				return
			case <-time.After(20 * time.Millisecond):
			}
		}
		if t.claimed.Load() {
			t.processInputHere()
		}
		if len(keys) == 0 {
			keys = []byte{t.initial.Cc[unix.VEOF]}
		}
		_, err := t.master.Write(keys)
		t.demand.wrote()
		t.demand.finished()
		if err == nil {
			send(&api.Output{Output: &api.Output_KeysTaken{KeysTaken: true}})
		}
	}
}

// processInputHere clears EXTPROC, which comes back whenever a program restores
// the settings that it found. It is done when a key arrives, and not when the
// settings change, since the program may then be about to change them again.
func (t *terminal) processInputHere() {
	if settings := t.settings(); settings.Lflag&unix.EXTPROC != 0 {
		settings.Lflag &^= unix.EXTPROC
		_ = withFD(t.master, func(fd int) error { return unix.IoctlSetTermios(fd, unix.TCSETS, &settings) })
	}
}

func (t *terminal) resize(size *api.WindowSize) {
	_ = withFD(t.master, func(fd int) error {
		return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: uint16(size.GetRows()), Col: uint16(size.GetColumns())})
	})
}
