//go:build linux

package launch

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api"
)

const none = -1

// listenerAt is the index of the seccomp listener in stdio.agent, after the streams.
const listenerAt = 5

// stdio holds both ends of a command's streams, as bare descriptors.
type stdio struct {
	command [3]int
	// agent is in the order of [Streams].
	agent    [listenerAt + 1]int
	tty      int
	settings unix.Termios
}

func newStdio() *stdio { return &stdio{agent: [...]int{none, none, none, none, none, none}, tty: none} }

func openStdio(spec Spec) (*stdio, error) {
	s := newStdio()
	if slices.Contains(spec.Stdio[:], api.Stdio_KIND_TERMINAL) {
		if err := s.openTerminal(spec); err != nil {
			return nil, fmt.Errorf("open a terminal: %w", err)
		}
	}
	for fd, kind := range spec.Stdio {
		var err error
		switch {
		case kind == api.Stdio_KIND_TERMINAL:
			s.command[fd] = s.tty
		case kind == api.Stdio_KIND_NULL:
			s.command[fd], err = unix.Open("/dev/null", unix.O_RDWR|unix.O_CLOEXEC, 0)
		case kind == api.Stdio_KIND_STDOUT && fd == 2:
			s.command[fd] = s.command[1]
		case fd == 0:
			s.command[fd], s.agent[fd], err = pipe()
		default:
			s.agent[fd], s.command[fd], err = pipe()
		}
		if err != nil {
			return nil, fmt.Errorf("open the command's streams: %w", err)
		}
	}
	return s, nil
}

func pipe() (reader, writer int, err error) {
	var fds [2]int
	err = unix.Pipe2(fds[:], unix.O_CLOEXEC)
	return fds[0], fds[1], err
}

// openTerminal makes a terminal the launcher's own. It starts with EXTPROC,
// which leaves echo and editing to the user's terminal, and in packet mode,
// which tells the agent when the command changes its settings.
func (s *stdio) openTerminal(spec Spec) error {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	master, err := unix.Open("/dev/pts/ptmx", flags, 0)
	if err != nil {
		return err
	}
	if err := unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0); err != nil {
		return err
	}
	// The first terminal of a new devpts.
	tty, err := unix.Open("/dev/pts/0", flags, 0)
	if err != nil {
		return err
	}
	settings, err := unix.IoctlGetTermios(tty, unix.TCGETS)
	if err != nil {
		return err
	}
	settings.Iflag |= unix.IUTF8
	settings.Lflag |= unix.EXTPROC
	if spec.Erase != 0 {
		settings.Cc[unix.VERASE] = spec.Erase
	}
	s.agent[3], s.agent[4], s.tty, s.settings = master, tty, tty, *settings
	return errors.Join(
		unix.IoctlSetTermios(tty, unix.TCSETS, settings),
		unix.IoctlSetWinsize(tty, unix.TIOCSWINSZ, &unix.Winsize{Row: spec.Rows, Col: spec.Columns}),
		unix.IoctlSetPointerInt(master, unix.TIOCPKT, 1),
		unix.IoctlSetInt(tty, unix.TIOCSCTTY, 0),
	)
}

// sendAgentEnds sends the agent its ends, and closes them here.
func (s *stdio) sendAgentEnds(agent *net.UnixConn) error {
	var present byte
	var fds []int
	for i, fd := range s.agent {
		if fd == none {
			continue
		}
		present |= 1 << i
		fds = append(fds, fd)
		if fd == s.tty || i == listenerAt {
			continue // the terminal's mode is the command's too, and the listener has a thread of its own
		}
		if err := unix.SetNonblock(fd, true); err != nil {
			return err
		}
	}
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	_, _, err := agent.WriteMsgUnix([]byte{present}, rights, nil)
	s.closeAll(fds)
	if err != nil {
		return err
	}
	return json.NewEncoder(agent).Encode(s.settings)
}

// closeCommandEnds lets the agent see the command close a stream.
func (s *stdio) closeCommandEnds() { s.closeAll(slices.Compact(s.command[:])) }

func (s *stdio) closeAll(fds []int) {
	for _, fd := range fds {
		if fd != s.tty {
			unix.Close(fd)
		}
	}
}
