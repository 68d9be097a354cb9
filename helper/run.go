package helper

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/audit/age"
	"github.com/fend-dev/fend/audit/vetting"
	"github.com/fend-dev/fend/ecosystem/install"
	"github.com/fend-dev/fend/helper/activity"
	"github.com/fend-dev/fend/helper/config"
	"github.com/fend-dev/fend/helper/guard"
	"github.com/fend-dev/fend/helper/pages"
	"github.com/fend-dev/fend/helper/sandbox"
	"github.com/fend-dev/fend/helper/scratch"
	"github.com/fend-dev/fend/helper/secrets"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/panics"
	"github.com/fend-dev/fend/network/calllog"
	"github.com/fend-dev/fend/network/session"
)

// A command is one call of Run.
type command struct {
	id      string
	start   *api.Start
	caller  caller
	install bool
	// parent and nested are nil but for a command that another has started.
	parent *command
	nested *nestedStart
	// line is the command as it may be shown and logged.
	line   string
	flags  config.Flags
	client *runClient
	// env has the variables of its flags, and the placeholders of its tokens.
	env    environ.Env
	tokens []*secrets.Token
	tool   toolUse

	// scratch is nil in a project.
	scratch *scratch.Workspace
	guard   *guard.Guard
	// recording is nil until the command is about to start, and for one that is narrowed.
	recording atomic.Pointer[recording]
	// sent says that the agent has been told to start it.
	sent bool
	// alarmed says that the host's check has found fault with the files.
	alarmed bool

	// interrupted says that the command was sent a signal that ends most programs.
	interrupted atomic.Bool
	// liftOff is the remedy for a call that mode off blocks.
	liftOff string
	gate    *vetting.Gate
	// age and output are nil if the minimum release age is off.
	age    *age.Filter
	output *outputTail
	// withheld is known once the command has ended.
	withheld []age.Withheld

	lease   *sandbox.Lease
	network *session.Session
	// hostPorts holds the latest list that the agent has not been sent.
	hostPorts chan []uint16

	// noteRefused takes the agent's word on a port of the sandbox's localhost.
	noteRefused func(*api.RefusedPort)
	// These are the outermost command's, for all that it starts too.
	refused    refusedPorts
	pageBudget pages.Budget
}

func (s *server) Run(stream api.Helper_RunServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	start := first.GetStart()
	if len(start.GetArgv()) == 0 && start.GetInstallTools() == nil {
		return errors.New("the first request must name a command")
	}
	leave, err := s.gate.enter(start.GetCaller().GetVersion())
	if err != nil {
		return err
	}
	leave = sync.OnceFunc(leave)
	defer leave()
	cmd := &command{
		id: rand.Text(), start: start, install: install.Is(toStrings(start.GetArgv())),
		client: &runClient{Helper_RunServer: stream}, hostPorts: make(chan []uint16, 1),
	}
	exit, err := s.run(stream.Context(), cmd)
	leave()
	if err != nil {
		return err
	}
	// Last, so that the client's next call finds this command gone.
	cmd.client.send(&api.RunResponse{Response: &api.RunResponse_Output{Output: &api.Output{Output: &api.Output_Exit{Exit: exit}}}})
	return nil
}

// run takes a command from its request to a sandbox that is ready for it.
func (s *server) run(ctx context.Context, cmd *command) (_ *api.Exit, err error) {
	if cmd.flags, err = parseFlags(cmd.start); err != nil {
		return nil, err
	}
	if cmd.start.GetInstallTools() != nil {
		return s.installTools(ctx, cmd)
	}
	cmd.env = environ.Parse(toStrings(cmd.start.GetEnv()))
	cmd.line = install.Describe(toStrings(cmd.start.GetArgv()), cmd.typedValues())
	if err := s.place(cmd); err != nil {
		return nil, err
	}
	defer s.closeScratch(cmd)
	if stopped, err := s.findTool(ctx, cmd); stopped != nil || err != nil {
		return stopped, err
	}
	defer cmd.tool.release()
	changes := s.running.changes()
	req, err := s.prepare(ctx, cmd)
	if err != nil {
		return nil, err
	}
	if err := s.checkScript(cmd); err != nil {
		return nil, err
	}
	cmd.announceScratch()
	if cmd.lease, err = s.sandboxes.Acquire(ctx, req); err != nil {
		return nil, err
	}
	defer cmd.lease.Release()
	defer panics.Follow(ctx, cmd.lease.Life)()
	s.setRetention(cmd.caller, req.Config)

	cmd.client.notify(configNotices(req.Config, cmd.lease.DefaultRegistry)...)
	for _, text := range append(slices.Clone(req.Upstream.Notices()), s.logNoticeOnce()) {
		if text != "" {
			cmd.client.notify(&api.Notice{Text: text})
		}
	}
	if err := s.readyTool(ctx, cmd); err != nil {
		return nil, err
	}
	exit, err := s.supervise(ctx, cmd, req, changes)
	cmd.reportRefused(exit)
	s.reportHostFile(cmd, exit)
	// A command that was stopped has failed, whatever its own status.
	return exit, cmp.Or(context.Cause(cmd.lease.Stopping), err)
}

// prepare settles all that can be refused without starting a sandbox.
func (s *server) prepare(ctx context.Context, cmd *command) (sandbox.Request, error) {
	req, err := s.sandboxRequest(cmd.caller, cmd.start.GetIsolation(), cmd.client.report)
	if err != nil {
		return req, err
	}
	if cmd.tokens, cmd.env, err = s.openSecrets(ctx, cmd, req.Config, cmd.env); err != nil {
		return req, err
	}
	if err := s.selectVariables(cmd, req.Config); err != nil {
		return req, err
	}
	if err := readNeeds(&req, cmd.caller, toStrings(cmd.start.GetArgv())); err != nil {
		return req, err
	}
	cmd.prepareTool(&req)
	if err := s.setReleaseAge(cmd, req.Config); err != nil {
		return req, err
	}
	if err := s.openGate(cmd, req.Config); err != nil {
		return req, err
	}
	err = s.prepareGuard(cmd, &req)
	return req, err
}

// supervise puts the command's rules in force, runs it, and reports on it.
// changes counts the changes of policy before its settings were read.
func (s *server) supervise(ctx context.Context, cmd *command, req sandbox.Request, changes int) (exit *api.Exit, err error) {
	cfg, policy := req.Config, cmd.policy(req.Config)
	cmd.liftOff = offRemedy(cfg, cmd.flags, cmd.install)
	decisions := newDecisionFeed(cmd)
	cmd.network, err = cmd.lease.Network.Begin(session.Command{
		ID: cmd.id, Line: cmd.line, Install: cmd.install, Policy: policy, Upstream: req.Upstream,
		CanAsk: cmd.start.GetCanAsk(), OnDecision: func(d session.Decision) { decisions.add(d); s.noteBlocked(cmd, d) },
		Tokens: cmd.tokens, RegistryAccess: cmd.registryAccess(cfg), Roots: req.Upstream.RootPool,
	})
	if err != nil {
		decisions.close()
		return nil, cmd.lease.Explain(err)
	}
	// All that ends the command is deferred, so that a panic leaves none of its rules in force.
	endNetwork := sync.OnceValue(func() session.Summary {
		defer decisions.close()
		return cmd.network.End()
	})
	defer endNetwork()
	forget := sync.OnceFunc(s.track(cmd, changes))
	defer forget()
	row := calllog.Command{
		ID: calllog.NewID(), Time: time.Now(), Project: s.scratch.Name(cmd.caller.Root), Line: cmd.line,
		Install: cmd.install, Mode: policy.Mode.String(), Status: api.StatusFailed,
	}
	s.recordCommand(row)
	defer func() {
		row.Finished, row.Duration = true, time.Since(row.Time)
		if err == nil && exit != nil {
			row.Status = int(exit.GetStatus())
		}
		row.Stops = activity.Stops(cmd.gate.Outcome(), cmd.withheld, cmd.typedValues())
		s.recordCommand(row)
	}()
	defer cmd.joinMirror()()
	cmd.noteRefused = func(port *api.RefusedPort) { s.noteRefused(cmd, port) }
	if !cmd.isNarrowed() {
		s.beginRecording(cmd, cfg)
	}
	defer func() {
		if !cmd.isNarrowed() {
			s.reportFiles(cmd, exit)
		}
		if exit == nil {
			cmd.completeCopy(nil)
		}
	}()
	defer func() {
		forget()
		summary := endNetwork()
		cmd.reportNotes(summary.Notes)
		cmd.reportNetwork(summary, cfg, exit)
		cmd.reportReleaseAge(exit)
	}()
	defer cmd.lease.Locks.Join(cmd.id, cmd.client.notify)()
	defer s.startDevLoop(cmd, cfg)()
	defer s.takeCalls(cmd, cfg)()

	exit, err = s.executeWhole(ctx, cmd, &control.ExecStart{
		Id: cmd.id, Argv: cmd.tool.argv(cmd.argv()), Dir: cmd.dir(), Umask: umaskOf(cmd.start),
		Env: commandEnv(cmd.caller, cmd.dir(), cmd.lease.Env, cfg.Env, cmd.guard.EnvAt(cmd.lease.Places), cmd.env), Guard: cmd.guard.Rules,
		Stdio: cmd.start.GetStdio(), Link: uint32(cmd.network.Link()), HostPorts: portList(policy.HostPorts()),
	}, cfg.Audit)
	s.supplyHostPackages(ctx, cmd, cfg, exit, cmd.lease.Mirror)
	return exit, err
}

func umaskOf(start *api.Start) uint32 {
	if start.Umask == nil {
		return 0o022
	}
	return start.GetUmask()
}
