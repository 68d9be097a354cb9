package helper

import (
	"maps"
	"slices"
	"sync"

	"github.com/fend-dev/fend/netpolicy"
)

// runningCommands lets a change of policy reach the commands that it concerns.
type runningCommands struct {
	mu       sync.Mutex
	commands map[*command]bool
	// changed counts changes, so that a command which read its settings
	// before one, and was not yet listed, can tell.
	changed int

	calls callStreams
	// repairs has a *sync.Mutex for each project that has had an install cut off.
	repairs sync.Map
}

func (r *runningCommands) changes() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.changed
}

// track lists a command that read its settings after so many changes, and
// keeps the values of its --env flags out of its calls' rows.
func (s *server) track(cmd *command, changes int) (forget func()) {
	cmd.network.Conceal(cmd.typedValues())
	r := &s.running
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.commands == nil {
		r.commands = map[*command]bool{}
	}
	r.commands[cmd] = true
	if r.changed != changes {
		s.reloadPolicy(cmd)
	}
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.commands, cmd)
	}
}

// of lists the project's commands.
func (r *runningCommands) of(root string) []*command {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Keys(r.commands)), func(cmd *command) bool { return cmd.caller.Root != root })
}

// policyChanged puts the project's current settings in force.
func (s *server) policyChanged(root string) {
	r := &s.running
	r.mu.Lock()
	defer r.mu.Unlock()
	r.changed++
	s.news.announce()
	for cmd := range r.commands {
		if cmd.caller.Root == root {
			s.reloadPolicy(cmd)
		}
	}
}

func (s *server) reloadPolicy(cmd *command) {
	// Else a command could fend off a new deny rule by breaking .fend.toml.
	policy := netpolicy.Policy{Mode: netpolicy.ModeOff}
	if cfg, err := s.loadConfig(cmd.caller); err == nil {
		policy = cmd.policy(cfg)
		cmd.network.SetRegistries(cmd.registries(cfg))
	} else {
		s.logger.Warn("network cut off, since the settings cannot be read", "project", cmd.caller.Root, "error", err)
	}
	cmd.network.SetPolicy(policy)
	select {
	case <-cmd.hostPorts:
	default:
	}
	cmd.hostPorts <- policy.HostPorts()
}
