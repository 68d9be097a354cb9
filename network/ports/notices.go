package ports

import (
	"slices"
	"time"

	"github.com/fend-dev/fend/internal/facts"
)

// maxNotices is for each command. A test suite may open ports by the hundred.
const maxNotices = 16

// announceDelay returns how long a port must stay open before the user is told about it,
// which leaves out the short-lived ports of tests. An ephemeral port waits longer, since
// tests usually let the kernel choose a port and servers seldom do.
func announceDelay(port uint16) time.Duration {
	const firstEphemeral = 32768
	if port >= firstEphemeral {
		return 5 * time.Second
	}
	return 2 * time.Second
}

// A warningKind is a kind of problem. A command is warned once about each.
type warningKind int

const (
	tooManyPorts warningKind = iota
	tooManyConnections
	cannotListen
	listLost
	warningKinds
)

// A command queues the notices about one command's ports. The queue has room for every
// notice that it can get, so sending never blocks.
type command struct {
	notices   chan facts.Fact
	announced []facts.PortForwarded
	warned    [warningKinds]bool
}

func newCommand() *command {
	return &command{notices: make(chan facts.Fact, maxNotices+1+warningKinds)}
}

// announce says once where a port is.
func (c *command) announce(port facts.PortForwarded) {
	if len(c.announced) > maxNotices || slices.Contains(c.announced, port) {
		return
	}
	if c.announced = append(c.announced, port); len(c.announced) > maxNotices {
		c.notices <- facts.MorePortsForwarded{}
	} else {
		c.notices <- port
	}
}

// warn sends a warning, even after maxNotices announcements. c is nil if the command has ended.
func (c *command) warn(of warningKind, fact facts.Fact) {
	if c != nil && !c.warned[of] {
		c.warned[of] = true
		c.notices <- fact
	}
}
