package ports

import (
	"slices"
	"time"

	"github.com/fend-dev/fend/api"
)

// maxNotices is for each command. A test suite may open ports by the hundred.
const maxNotices = 16

// stayTime is how long a port must be open before it is announced, which leaves out
// those of tests. Most of them let the kernel choose one, and few servers do.
func stayTime(port uint16) time.Duration {
	const firstEphemeral = 32768
	if port >= firstEphemeral {
		return 5 * time.Second
	}
	return 2 * time.Second
}

// A trouble is a kind of refusal, of which a command hears once.
type trouble int

const (
	tooManyPorts trouble = iota
	tooManyConnections
	cannotListen
	listLost
	troubles
)

// A command is told what becomes of its ports. Its queue has room for all that it can be told.
type command struct {
	notices chan *api.Notice
	told    []string
	warned  [troubles]bool
}

func newCommand() *command {
	return &command{notices: make(chan *api.Notice, maxNotices+1+troubles)}
}

// announce says once where a port is.
func (c *command) announce(text, remedy string) {
	if len(c.told) > maxNotices || slices.Contains(c.told, text) {
		return
	}
	if c.told = append(c.told, text); len(c.told) > maxNotices {
		text, remedy = "further ports are forwarded without a word", "`fend status` lists them"
	}
	c.notices <- &api.Notice{Text: text, Hint: remedy, Timing: api.Notice_TIMING_WHILE_RUNNING}
}

// warn is heard however many ports were announced. c is nil if the command has ended.
func (c *command) warn(of trouble, text, remedy string) {
	if c != nil && !c.warned[of] {
		c.warned[of] = true
		c.notices <- &api.Notice{Text: text, Hint: remedy, Timing: api.Notice_TIMING_CAN_WAIT}
	}
}
