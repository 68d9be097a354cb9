package helper

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/fend-dev/fend/helper/config"
	"github.com/fend-dev/fend/helper/ports"
	"github.com/fend-dev/fend/helper/watch"
	"github.com/fend-dev/fend/internal/hint"
)

func checkWatchMode(mode string) error {
	if !slices.Contains([]string{"", "auto", "native", "polling"}, mode) {
		return hint.Wrap(fmt.Errorf("unknown watch mode %q", mode), "use auto, native or polling")
	}
	return nil
}

// startDevLoop brings the command's ports to the host, and the host's edits to
// its watchers, until end is called. An install gets neither.
func (s *server) startDevLoop(cmd *command, cfg *config.Config) (end func()) {
	if cmd.install {
		return func() {}
	}
	root, lease := cmd.caller.Root, cmd.lease
	notices, stopWatching := s.watchers.Join(watch.Sandbox{
		Project: root, Life: lease.Life, Agent: lease.Agent,
		Poll: watch.Polls(cmp.Or(cmd.start.GetWatch(), cfg.Watch.Mode), root), Interval: cfg.Watch.PollInterval,
	})
	cmd.client.notify(notices...)
	stopForwarding := func() {}
	if cfg.Ports.Forward {
		stopForwarding = s.ports.Join(ports.Sandbox{Project: root, Life: lease.Life, Agent: lease.Agent}, cmd.id, cmd.client.notify)
	}
	return func() {
		stopForwarding()
		cmd.client.notify(stopWatching()...)
	}
}
