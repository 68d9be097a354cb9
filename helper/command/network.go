package command

import (
	"sync"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/helper/policy"
	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/network/session"
)

// joinNetwork puts the command's policy in force on the sandbox's gateway.
func (c *leased) joinNetwork() (_ *running, err error) {
	cfg, upstream := c.sandbox.Config, c.sandbox.Upstream
	cmd := &running{leased: c, hostPorts: make(chan []uint16, 1), offSource: policy.OffSource(cfg, c.flags, c.install)}
	decisions := newDecisionFeed(cmd)
	cmd.network, err = c.lease.Network.Begin(session.Command{
		ID: c.id, Line: c.line, Install: c.install, Policy: c.policy(cfg), Upstream: upstream,
		CanAsk: c.start.GetCanAsk(), OnDecision: func(d session.Decision) { decisions.add(d); c.noteBlocked(d) },
		Tokens: c.tokens, RegistryAccess: c.registryAccess(cfg), Roots: upstream.RootPool,
	})
	if err != nil {
		decisions.close()
		return nil, c.lease.Explain(err)
	}
	forget := cmd.track()
	cmd.leaveNetwork = sync.OnceValue(func() session.Summary {
		defer decisions.close()
		forget()
		return cmd.network.End()
	})
	return cmd, nil
}

// reportCalls ends the command's connections, and tells the user what was blocked or withheld.
func (c *running) reportCalls(exit *api.Exit) {
	summary := c.leaveNetwork()
	c.client.notify(summary.Notes...)
	c.reportNetwork(summary, c.sandbox.Config, exit)
	c.reportReleaseAge(exit)
}

func (c *leased) policy(cfg *config.Config) netpolicy.Policy {
	rules := cfg.Policy(c.install, c.flags, "")
	if c.parent != nil {
		// network.install may be looser than the mode, and any command can start an install.
		rules.Mode = max(rules.Mode, c.parent.policy(cfg).Mode)
	}
	return policy.WithRegistries(rules, c.registries(cfg))
}

// track lists the command, so that a change of policy reaches it. It also
// keeps the values of its --env flags out of its calls' rows.
func (c *running) track() (forget func()) {
	c.network.Conceal(c.typedValues())
	r := &c.runner.running
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.commands == nil {
		r.commands = map[*running]bool{}
	}
	r.commands[c] = true
	if r.changed != c.policyChanges {
		c.reloadPolicy()
	}
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.commands, c)
	}
}

func (c *running) reloadPolicy() {
	// If the settings cannot be read, cut the network off. Otherwise a command could dodge a new deny
	// rule by breaking .fend.toml.
	policy := netpolicy.Policy{Mode: netpolicy.ModeOff}
	if cfg, err := c.runner.Callers.Config(c.caller); err == nil {
		policy = c.policy(cfg)
		c.network.SetRegistries(c.registries(cfg))
	} else {
		c.runner.Logger.Warn("network cut off, since the settings cannot be read", "project", c.caller.Root, "error", err)
	}
	c.network.SetPolicy(policy)
	select {
	case <-c.hostPorts:
	default:
	}
	c.hostPorts <- policy.HostPorts()
}

func (c *placed) noteBlocked(d session.Decision) {
	if d.Blocked && !d.Quiet && c.scratch == nil {
		c.runner.Blocked.Add(c.caller.Root, d, c.install, c.flags.Mode)
		c.runner.Changed()
	}
}
