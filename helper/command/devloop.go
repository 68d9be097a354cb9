package command

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/files/watch"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/network/ports"
)

func checkWatchMode(mode string) error {
	if !slices.Contains([]string{"", "auto", "native", "polling"}, mode) {
		return hint.Wrap(fmt.Errorf("unknown watch mode %q", mode), "use auto, native or polling")
	}
	return nil
}

// startDevLoop forwards the command's ports to the host, and sends the host's edits to its file watchers,
// until end is called. An install gets neither.
func (c *running) startDevLoop(cfg *config.Config) (end func()) {
	if c.install {
		return func() {}
	}
	root, lease := c.caller.Root, c.lease
	notices, stopWatching := c.runner.watchers.Join(watch.Sandbox{
		Project: root, Life: lease.Life, Agent: lease.Agent,
		Poll: watch.Polls(cmp.Or(c.start.GetWatch(), cfg.Watch.Mode), root), Interval: cfg.Watch.PollInterval,
	})
	c.client.notify(notices...)
	stopForwarding := func() {}
	if cfg.Ports.Forward {
		stopForwarding = c.runner.Ports.Join(ports.Sandbox{Project: root, Life: lease.Life, Agent: lease.Agent}, c.id, c.client.notify)
	}
	return func() {
		stopForwarding()
		c.client.notify(stopWatching()...)
	}
}
