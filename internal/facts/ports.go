package facts

import (
	"fmt"

	"github.com/fend-dev/fend/internal/safetext"
)

// PortForwarded says where a port of the sandbox is on the host.
type PortForwarded struct {
	Port, HostPort uint16
	// Reserved says that HostPort differs because Port is below 1024, and not because it is in use.
	Reserved bool
}

func (f PortForwarded) Message() Message {
	m := Message{Text: fmt.Sprintf("port %d is at http://localhost:%[1]d", f.Port), Timing: WhileRunning}
	const moved = "port %d %s, so the sandbox's is at http://localhost:%d"
	if f.Reserved {
		m.Text = fmt.Sprintf(moved, f.Port, "is reserved for the host's own services", f.HostPort)
		m.Remedy = "open that address, or listen on a port above 1023"
		if f.Port > 1023 {
			m.Remedy = "open that address, or listen on another port"
		}
	} else if f.HostPort != f.Port {
		m.Text = fmt.Sprintf(moved, f.Port, "is in use on the host", f.HostPort)
		m.Remedy = "open that address, or stop the host's program and run the command again"
	}
	return m
}

// MorePortsForwarded follows the last port that a command is told of.
type MorePortsForwarded struct{}

func (MorePortsForwarded) Message() Message {
	return Message{Text: "further ports are forwarded without a word", Remedy: "`fend status` lists them", Timing: WhileRunning}
}

// TooManyPorts is a port beyond a sandbox's limit.
type TooManyPorts struct {
	Port uint16
	Max  int
}

func (f TooManyPorts) Message() Message {
	return Message{
		Text:   fmt.Sprintf("port %d is not forwarded: a sandbox can have %d at once", f.Port, f.Max),
		Remedy: "close some of the others", Timing: CanWait,
	}
}

// PortNotForwarded is a port for which the host could not listen.
type PortNotForwarded struct {
	Port uint16
	Err  error
}

func (f PortNotForwarded) Message() Message {
	return Message{Text: fmt.Sprintf("port %d is not forwarded: %v", f.Port, f.Err), Timing: CanWait}
}

// PortListLost says that the guest no longer reports its ports.
type PortListLost struct{ Cause string }

func (f PortListLost) Message() Message {
	return Message{
		Text:   "new ports are not forwarded: " + safetext.Line(f.Cause, 200),
		Remedy: "`fend stop` restarts the sandbox", Timing: CanWait,
	}
}

// TooManyPortConnections says that connections to a sandbox's ports were reset.
type TooManyPortConnections struct{ Max int }

func (f TooManyPortConnections) Message() Message {
	return Message{
		Text:   fmt.Sprintf("a sandbox's ports can have %d connections at once, and more were reset", f.Max),
		Remedy: "make fewer at once", Timing: CanWait,
	}
}
