package command

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/ecosystem/install"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/panics"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/internal/wire"
)

// execStart is what the agent is told to run.
func (c *running) execStart(argv []string) *control.ExecStart {
	cfg := c.sandbox.Config
	start := &control.ExecStart{
		Id: c.id, Argv: wire.Bytes(argv), Dir: c.dir(), Umask: umaskOf(c.start), Stdio: c.start.GetStdio(),
		Env: c.environment(c.lease.Env, cfg.Env, c.guard.EnvAt(c.lease.Places)), Guard: c.guard.Rules,
		Link: uint32(c.network.Link()), HostPorts: portList(c.policy(cfg).HostPorts()),
	}
	if c.install && !cfg.Audit.Rebuild {
		args, env := install.WithoutScripts(argv, c.lease.Tools)
		// Remove other values of these variables, in any letter case. `yarn run`, for one, sets them.
		start.Env = slices.DeleteFunc(start.Env, func(pair []byte) bool {
			name, _, _ := strings.Cut(strings.ToLower(string(pair)), "=")
			return slices.ContainsFunc(env, func(own string) bool { return strings.HasPrefix(strings.ToLower(own), name+"=") })
		})
		start.Argv, start.Env = wire.Bytes(args), append(start.Env, wire.Bytes(env)...)
	}
	return start
}

func umaskOf(start *api.Start) uint32 {
	if start.Umask == nil {
		return 0o022
	}
	return start.GetUmask()
}

// execute has the agent run the command, and relays its traffic until it ends.
func (c *running) execute(ctx context.Context, start *control.ExecStart) (*api.Exit, error) {
	if err := c.completeStart(start); err != nil {
		return nil, err
	}
	if err := checkArguments(start); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	kills := c.lease.OOMKills()
	agent, err := c.lease.Exec(ctx)
	if err != nil {
		return nil, c.lease.Explain(err)
	}
	c.sent = true
	// If this fails, Recv says why.
	_ = agent.Send(&control.ExecRequest{Request: &control.ExecRequest_Start{Start: start}})
	c.client.send(&api.RunResponse{Response: &api.RunResponse_Started{Started: &api.Started{CommandId: c.id, Project: c.caller.Root}}})
	go panics.Guard(ctx, func() { c.relayInput(ctx, agent) })()

	for {
		output, err := agent.Recv()
		switch {
		case errors.Is(err, io.EOF):
			return nil, hint.Wrap(errors.New("the sandbox did not say how the command ended"), facts.Restart)
		case err != nil:
			c.lease.Wake() // a paused command could not be ended
			return nil, c.lease.Explain(err)
		case output.GetRefused() != nil:
			c.noteRefused(output.GetRefused())
			continue
		case output.GetExit() != nil:
			exit := checkedExit(output.GetExit())
			exit.OutOfMemory = exit.GetOutOfMemory() || (exit.GetStatus() != 0 && c.lease.OOMKills() > kills)
			c.client.notify(c.shortages(exit)...)
			return exit, nil
		}
		c.client.send(&api.RunResponse{Response: &api.RunResponse_Output{Output: output}})
		panics.Simulate("relay", c.line)
	}
}

// relayInput is the only sender to the agent, and ends with ctx.
func (c *running) relayInput(ctx context.Context, agent control.Agent_ExecClient) {
	inputs := make(chan *api.Input)
	go func() { // ends with the client's call
		defer panics.Recover(ctx)
		for {
			request, err := c.client.Recv()
			if err != nil {
				return
			}
			select {
			case inputs <- request.GetInput():
			case <-ctx.Done():
				return
			}
		}
	}()
	stopping := c.lease.Stopping.Done()
	for {
		var request control.ExecRequest
		select {
		case <-ctx.Done():
			return
		case input := <-inputs:
			if input.GetSignal() != "" || input.GetKeys() != nil {
				c.lease.Wake()
			}
			request.Request = &control.ExecRequest_Input{Input: input}
		case <-c.auditor.Halts():
			request.Request = signalRequest("SIGTERM")
		case <-stopping:
			// A command that was suspended could not act on SIGTERM. If this fails, so does the next.
			_ = agent.Send(&control.ExecRequest{Request: signalRequest("SIGCONT")})
			stopping, request.Request = nil, signalRequest("SIGTERM")
		case ports := <-c.hostPorts:
			request.Request = &control.ExecRequest_HostPorts{HostPorts: portList(ports)}
		}
		switch request.GetInput().GetSignal() {
		case "SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT":
			c.interrupted.Store(true)
		}
		if agent.Send(&request) != nil {
			return
		}
	}
}

func signalRequest(name string) *control.ExecRequest_Input {
	return &control.ExecRequest_Input{Input: &api.Input{Input: &api.Input_Signal{Signal: name}}}
}

func portList(ports []uint16) *control.HostPorts {
	list := &control.HostPorts{}
	for _, port := range ports {
		list.Ports = append(list.Ports, uint32(port))
	}
	return list
}

// checkedExit validates the exit that the guest reports, and makes its text safe to show.
func checkedExit(exit *api.Exit) *api.Exit {
	if exit.GetStatus() < 0 || exit.GetStatus() > 255 {
		exit.Status, exit.Reason = api.StatusFailed, facts.ImpossibleStatus(exit.GetStatus())
	}
	if unix.SignalNum(exit.GetSignal()) == 0 {
		exit.Signal = ""
	}
	exit.Reason = safetext.Line(exit.GetReason(), 400)
	return exit
}

// shortages returns notices about the memory or disk space that a failed command may have run out of.
func (c *running) shortages(exit *api.Exit) (notices []facts.Fact) {
	if exit.GetOutOfMemory() {
		notices = append(notices, facts.OutOfMemory{Memory: c.lease.Size.Memory})
	}
	if exit.GetDiskFull() {
		notices = append(notices, facts.DiskFull{VM: c.lease.VM, Size: c.lease.Size.Disk})
	}
	if exit.GetWorkspaceFull() {
		notices = append(notices, facts.ProjectDiskFull{})
	}
	return notices
}
