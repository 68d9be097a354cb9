package command

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/audit/vetting"
	"github.com/fend-dev/fend/files/guard"
	"github.com/fend-dev/fend/files/history"
	"github.com/fend-dev/fend/files/scratch"
	"github.com/fend-dev/fend/files/watch"
	"github.com/fend-dev/fend/helper/audits"
	"github.com/fend-dev/fend/helper/caller"
	"github.com/fend-dev/fend/helper/changes"
	"github.com/fend-dev/fend/helper/policy"
	"github.com/fend-dev/fend/helper/sandbox"
	"github.com/fend-dev/fend/helper/state"
	"github.com/fend-dev/fend/helper/tools"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/questions"
	"github.com/fend-dev/fend/internal/wire"
	"github.com/fend-dev/fend/network/calllog"
	"github.com/fend-dev/fend/network/ports"
	"github.com/fend-dev/fend/secrets"
)

// A Runner runs the commands of every project. Set its exported fields before use.
type Runner struct {
	Paths     api.Paths
	Callers   *caller.Resolver
	State     state.Store
	Sandboxes *sandbox.Manager
	Scratch   *scratch.Store
	Secrets   *secrets.Store
	Tools     *tools.Store
	Calls     *calllog.Log
	Questions *questions.Broker
	Ports     *ports.Forwarder
	Changes   *changes.Service
	Audits    *audits.Service
	Blocked   *policy.RecentlyBlocked
	// Changed is called when the menu or the viewer may have something new to show.
	Changed func()
	// Life ends when the helper stops. It is for work that outlasts a command.
	Life   context.Context
	Logger *slog.Logger

	running       runningCommands
	guards        guard.Keeper
	changeStreams history.Streams
	toolChecks    vetting.ToolChecks
	inventories   vetting.Inventories
	watchers      watch.Hub
	// logTroubleTold is the call log's last notice that a command was shown.
	logTroubleTold atomic.Pointer[facts.LogTrouble]
}

// CatchUp has the project's running commands report their changes, and see what the helper has written.
func (r *Runner) CatchUp(ctx context.Context, root string) {
	for _, cmd := range r.running.of(root) {
		cmd.catchUp(ctx)
	}
}

// Notify tells the project's running commands, and does not wait for their clients to read it.
func (r *Runner) Notify(root string, notice facts.Fact) {
	for _, cmd := range r.running.of(root) {
		go cmd.client.notify(notice) // ends with that client's call
	}
}

// AwaitCommand waits for a package manager that has outlived its client, and
// could still write the lockfile.
func (r *Runner) AwaitCommand(root string, argv []string) {
	running := func() bool {
		r.running.mu.Lock()
		defer r.running.mu.Unlock()
		for cmd := range r.running.commands {
			if cmd.caller.Root == root && slices.Equal(wire.Strings(cmd.start.GetArgv()), argv) {
				return true
			}
		}
		return false
	}
	for running() {
		time.Sleep(20 * time.Millisecond)
	}
}

// runningCommands lets a change of policy reach the commands that it concerns.
type runningCommands struct {
	mu       sync.Mutex
	commands map[*running]bool
	// changed counts changes of policy. A command compares it when it is listed, in case the policy
	// changed after it read its settings.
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

// of lists the project's commands.
func (r *runningCommands) of(root string) []*running {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Keys(r.commands)), func(cmd *running) bool { return cmd.caller.Root != root })
}

// PolicyChanged puts the project's current settings in force.
func (r *Runner) PolicyChanged(root string) {
	r.running.mu.Lock()
	defer r.running.mu.Unlock()
	r.running.changed++
	r.Changed()
	for cmd := range r.running.commands {
		if cmd.caller.Root == root {
			cmd.reloadPolicy()
		}
	}
}
