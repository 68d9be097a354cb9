package helper

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/helper/config"
	"github.com/fend-dev/fend/helper/guard"
	"github.com/fend-dev/fend/helper/install"
	"github.com/fend-dev/fend/helper/network"
	"github.com/fend-dev/fend/helper/sandbox"
	"github.com/fend-dev/fend/helper/scratch"
	"github.com/fend-dev/fend/helper/vetting"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/netpolicy/calllog"
	"github.com/fend-dev/fend/vmm/cache"
)

// A command is one call of Run.
type command struct {
	id      string
	start   *api.Start
	caller  caller
	install bool
	// line is the command as it may be shown and logged.
	line   string
	flags  config.Flags
	client *runClient

	// scratch is nil in a project.
	scratch *scratch.Workspace
	guard   *guard.Guard
	// alarmed says that the host's check has found fault with the files.
	alarmed bool

	// liftOff is the remedy for a call that mode off blocks.
	liftOff string
	// gate is nil if the audit is off.
	gate    *vetting.Gate
	lease   *sandbox.Lease
	network *network.Session
	// hostPorts holds the latest list that the agent has not been sent.
	hostPorts chan []uint16
}

// runClient lets several goroutines send to one client.
type runClient struct {
	api.Helper_RunServer
	mu sync.Mutex
}

func (c *runClient) send(response *api.RunResponse) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = c.Send(response) // a failure ends the call's context, and so the command
}

func (c *runClient) notify(notices ...*api.Notice) {
	for _, notice := range notices {
		c.send(&api.RunResponse{Response: &api.RunResponse_Notice{Notice: notice}})
	}
}

func (c *runClient) report(p cache.Progress) {
	if progress, notice := splitProgress(p); notice != nil {
		c.notify(notice)
	} else {
		c.send(&api.RunResponse{Response: &api.RunResponse_Progress{Progress: progress}})
	}
}

func (s *server) Run(stream api.Helper_RunServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	start := first.GetStart()
	if len(start.GetArgv()) == 0 {
		return errors.New("the first request must name a command")
	}
	leave, err := s.gate.enter(start.GetCaller().GetVersion())
	if err != nil {
		return err
	}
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

func (s *server) run(ctx context.Context, cmd *command) (_ *api.Exit, err error) {
	if cmd.flags, err = parseFlags(cmd.start); err != nil {
		return nil, err
	}
	flagEnv := environ.Parse(toStrings(cmd.start.GetEnv()))
	cmd.line = install.Describe(toStrings(cmd.start.GetArgv()), slices.Collect(maps.Values(flagEnv)))
	if err := s.place(cmd); err != nil {
		return nil, err
	}
	defer s.closeScratch(cmd)
	changes := s.running.changes()
	req, err := s.sandboxRequest(cmd.caller, cmd.start.GetIsolation(), cmd.client.report)
	if err != nil {
		return nil, err
	}
	tokens, flagEnv, err := s.openSecrets(ctx, cmd, req.Config, flagEnv)
	if err != nil {
		return nil, err
	}
	if err := readNeeds(&req, cmd.caller, toStrings(cmd.start.GetArgv())); err != nil {
		return nil, err
	}
	if err := s.openGate(cmd, req.Config); err != nil {
		return nil, err
	}
	if err := s.prepareGuard(cmd, &req); err != nil {
		return nil, err
	}
	if cmd.lease, err = s.sandboxes.Acquire(ctx, req); err != nil {
		return nil, err
	}
	defer cmd.lease.Release()
	cmd.client.notify(configNotices(req.Config, cmd.lease.DefaultRegistry)...)
	for _, text := range req.Upstream.Notices() {
		cmd.client.notify(&api.Notice{Text: text})
	}
	if text := s.logNoticeOnce(); text != "" {
		cmd.client.notify(&api.Notice{Text: text})
	}

	row := calllog.Command{
		ID: calllog.NewID(), Time: time.Now(), Project: s.scratch.Name(cmd.caller.Root), Line: cmd.line, Install: cmd.install, Status: api.StatusFailed,
	}
	policy := cmd.policy(req.Config)
	cmd.liftOff = offRemedy(req.Config, cmd.flags, cmd.install)
	decisions := newDecisionFeed(cmd)
	cmd.network, err = cmd.lease.Network.Begin(network.Command{
		ID: cmd.id, Line: row.Line, Install: cmd.install, Policy: policy, Upstream: req.Upstream,
		CanAsk: cmd.start.GetCanAsk(), OnDecision: decisions.add,
		Tokens: tokens, Registries: cmd.registries(req.Config), Roots: req.Upstream.RootPool,
		VetTarball: cmd.vetTarball, WritesRegistry: install.WritesRegistry(toStrings(cmd.start.GetArgv())),
	})
	if err != nil {
		decisions.close()
		return nil, cmd.lease.Explain(err)
	}
	forget := s.track(cmd, changes)
	row.Mode = policy.Mode.String()
	s.calls.RecordCommand(row)

	cmd.client.notify(leftBehind(cmd.start.GetTypedVariables(), req.Config.Env)...)
	endDevLoop := s.startDevLoop(cmd, req.Config)
	cmd.guard.Begin()
	exit, err := cmd.executeVetted(ctx, &control.ExecStart{
		Id: cmd.id, Argv: cmd.start.GetArgv(), Dir: cmd.caller.guestDir(), Umask: umaskOf(cmd.start),
		Env: commandEnv(cmd.caller, cmd.lease.Env, req.Config.Env, cmd.guard.Env, flagEnv), Guard: cmd.guard.Rules,
		Stdio: cmd.start.GetStdio(), Link: uint32(cmd.network.Link()), HostPorts: portList(policy.HostPorts()),
	}, req.Config.Audit)

	endDevLoop()
	forget()
	summary := cmd.network.End()
	decisions.close()
	cmd.reportNotes(summary.Notes)
	cmd.reportNetwork(summary, req.Config, exit)
	s.reportFiles(cmd, exit)
	row.Finished, row.Duration = true, time.Since(row.Time)
	if err == nil {
		row.Status = int(exit.GetStatus())
	}
	s.calls.RecordCommand(row)
	return exit, err
}

func parseFlags(start *api.Start) (flags config.Flags, err error) {
	if err := checkWatchMode(start.GetWatch()); err != nil {
		return flags, err
	}
	if start.GetNetwork() != "" {
		if flags.Mode, err = netpolicy.ParseMode(start.GetNetwork()); err != nil {
			return flags, err
		}
	}
	flags.Allow, err = parseRules(start.GetAllow())
	return flags, err
}

func umaskOf(start *api.Start) uint32 {
	if start.Umask == nil {
		return 0o022
	}
	return start.GetUmask()
}

func (c *command) policy(cfg *config.Config) netpolicy.Policy {
	policy := cfg.Policy(c.install, c.flags, c.lease.DefaultRegistry)
	policy.Registries = append(policy.Registries, c.lease.Registries...)
	return policy
}
