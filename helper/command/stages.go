package command

import (
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/audit/age"
	"github.com/fend-dev/fend/audit/vetting"
	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/ecosystem/install"
	"github.com/fend-dev/fend/files/guard"
	"github.com/fend-dev/fend/helper/caller"
	"github.com/fend-dev/fend/helper/pages"
	"github.com/fend-dev/fend/helper/policy"
	"github.com/fend-dev/fend/helper/sandbox"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/wire"
	"github.com/fend-dev/fend/network/session"
	"github.com/fend-dev/fend/secrets"
)

// A request is what the client has asked for.
type request struct {
	runner *Runner
	id     string
	start  *api.Start
	client *runClient
	flags  config.Flags
	// install says that the command installs packages, and so gets the stricter rules.
	install bool
	// line is the command as it may be shown and logged.
	line string
	// parent and nested are nil, except for a command that another has started.
	parent *running
	nested *nestedStart
	// addsTool is the tool that this command installs, as the user named it. It is empty for any other command.
	addsTool string
}

// A placed command has a project, or a scratch workspace in place of one.
type placed struct {
	*request
	caller caller.Caller
	// scratch is nil in a project.
	scratch *scratchWorkspace
}

// A planned command has its settings, secrets and rules.
type planned struct {
	*placed
	// sandbox is the request for the command's sandbox. It includes the settings.
	sandbox sandbox.Request
	// policyChanges is how often any policy had changed before those settings were read.
	policyChanges int

	tool   toolUse
	tokens []*secrets.Token
	// env has the variables of the flags, and the tokens' placeholders.
	env environ.Env
	// passed has those of the caller's variables that the command gets without their being named.
	passed  environ.Env
	guard   *guard.Guard
	auditor *vetting.DownloadAuditor
	// age and output are nil if the minimum release age is off.
	age    *age.Filter
	output *outputTail
}

// A leased command has a sandbox that is up.
type leased struct {
	*planned
	lease *sandbox.Lease
}

// A running command has its network policy in force.
type running struct {
	*leased
	network *session.Session
	// leaveNetwork ends the command's connections, and returns their summary. It may be called again.
	leaveNetwork func() session.Summary
	// hostPorts holds the latest list that the agent has not been sent.
	hostPorts chan []uint16
	// offSource is what set the mode, for the remedy of a call that mode off blocks.
	offSource facts.ModeSource

	// recording is nil until the command is about to start, and for one that is narrowed.
	recording atomic.Pointer[recording]
	// sent says that the agent has been told to start the command.
	sent bool
	// interrupted says that the command was sent a signal that ends most programs.
	interrupted atomic.Bool
	// withheld has the releases that were too young, once the command has ended.
	withheld []age.Withheld

	// The outermost command keeps these, also for the commands that it starts.
	refused    refusedPorts
	pageBudget pages.Budget
}

// parse refuses a request with a bad flag.
func (r *Runner) parse(stream api.Helper_RunServer, start *api.Start) (_ *request, err error) {
	argv := wire.Strings(start.GetArgv())
	if len(argv) == 0 && start.GetInstallTools() == nil {
		return nil, errors.New("the first request must name a command")
	}
	if err := checkWatchMode(start.GetWatch()); err != nil {
		return nil, err
	}
	c := &request{runner: r, id: rand.Text(), start: start, client: &runClient{Helper_RunServer: stream}, install: install.Is(argv)}
	c.line = install.Describe(argv, c.typedValues())
	c.flags, err = policy.ParseFlags(start)
	return c, err
}

// typedEnv has the variables of the --env flags.
func (c *request) typedEnv() environ.Env { return environ.Parse(wire.Strings(c.start.GetEnv())) }

// typedValues are those of the user's --env flags, which no log may show.
func (c *request) typedValues() []string {
	if c.parent != nil {
		return c.parent.typedValues()
	}
	return slices.Collect(maps.Values(c.typedEnv()))
}

// withLease returns the next stage, in which the command has a sandbox.
func (c *planned) withLease(lease *sandbox.Lease) *leased {
	l := &leased{planned: c, lease: lease}
	c.auditor.Sandbox = l.installedPackages()
	return l
}

// isNarrowed reports whether this is a nested command other than an install, such as `fend --network
// off node x.js` run inside the sandbox. It has a network policy of its own, and its changes to files
// count as its parent's.
func (c *request) isNarrowed() bool { return c.parent != nil && !c.install }

// outermost returns the command that the user has started.
func (c *running) outermost() *running {
	for c.parent != nil {
		c = c.parent
	}
	return c
}
