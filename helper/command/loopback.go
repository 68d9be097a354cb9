package command

import (
	"math"
	"slices"
	"sync"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/helper/policy"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/network/ports"
)

// maxRefusedPorts is how many of a command's refused ports are looked at, and maxRefusedLines how many get a line.
const maxRefusedPorts, maxRefusedLines = 64, 3

// refusedPorts are those of the sandbox's localhost that a command called, and where nothing listened.
type refusedPorts struct {
	mu    sync.Mutex
	seen  []uint16
	lines int
	// ifFailed has the notices for the end of a command that fails.
	ifFailed []facts.Fact
}

// noteRefused handles the guest's report that a connection to its localhost was refused. The user may
// have meant the host's localhost. Whether the host listens there is shown only in the log and on a
// terminal, because a file or a pipe could lead back into the sandbox.
func (c *running) noteRefused(refused *api.RefusedPort) {
	outer, port := c.outermost(), uint16(refused.GetPort())
	r := &outer.refused
	r.mu.Lock()
	defer r.mu.Unlock()
	if refused.GetPort() == 0 || refused.GetPort() > math.MaxUint16 || len(r.seen) == maxRefusedPorts || slices.Contains(r.seen, port) {
		return
	}
	r.seen = append(r.seen, port)
	d := c.network.JudgeHostPort(port)
	if !d.Blocked {
		return // a rule has allowed the port in the meantime
	}
	listens := ports.HostListens(port)
	if listens && !refused.GetRepeated() {
		c.network.RecordBlocked(d, !refused.GetShared())
		c.noteBlocked(d)
	}
	onTerminal := outer.start.GetStdio().GetStderr() == api.Stdio_KIND_TERMINAL
	if d.Quiet || r.lines == maxRefusedLines || onTerminal && !listens {
		return
	}
	r.lines++
	notice := facts.HostPortBlocked{Port: port, Unblock: policy.Unblock(d, c.offSource)}
	if onTerminal {
		c.client.notify(notice)
	} else {
		r.ifFailed = append(r.ifFailed, notice)
	}
}

// reportRefused follows the end of the outermost command. exit is nil if that was lost.
func (c *running) reportRefused(exit *api.Exit) {
	if exit.GetStatus() != 0 && !c.interrupted.Load() {
		c.client.notify(c.refused.ifFailed...)
	}
}
