// Package command runs one command in its project's sandbox. This file has the
// whole of a command's life, from top to bottom. Each stage returns a value that
// holds the one before it (see stages.go), and each other file has one concern.
package command

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/helper/caller"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/panics"
	"github.com/fend-dev/fend/internal/wire"
	"github.com/fend-dev/fend/project"
)

// Run takes a command from the client's request to its exit status.
func (r *Runner) Run(stream api.Helper_RunServer, start *api.Start) (*api.Exit, error) {
	ctx := stream.Context()
	request, err := r.parse(stream, start)
	if err != nil {
		return nil, err
	}
	if start.GetInstallTools() != nil {
		return request.installTools(ctx)
	}

	placed, err := request.place()
	if err != nil {
		return nil, err
	}
	defer placed.closeScratch()

	tool, stopped, err := request.findTool(ctx)
	if stopped != nil || err != nil {
		return stopped, err
	}
	defer tool.release()

	planned, err := placed.plan(ctx, tool, request.typedEnv())
	if err != nil {
		return nil, err
	}
	if err := planned.checkScript(); err != nil {
		return nil, err
	}
	planned.announceScratch()

	leased, err := planned.acquire(ctx)
	if err != nil {
		return nil, err
	}
	defer leased.lease.Release()
	defer panics.Follow(ctx, leased.lease.Life)()
	leased.announceSettings()
	if err := leased.readyTool(ctx); err != nil {
		return nil, err
	}

	exit, err := leased.run(ctx)
	// A command that was stopped has failed, whatever its own status.
	return exit, cmp.Or(context.Cause(leased.lease.Stopping), err)
}

// place finds the command's project. Outside any, it opens a scratch workspace.
func (c *request) place() (*placed, error) {
	from, callers := c.start.GetCaller(), c.runner.Callers
	found, err := callers.Locate(from)
	if err == nil && !from.GetHere() {
		err = callers.NoteIfEmpty(found.Root)
	}
	if !errors.Is(err, project.ErrNone) || !filepath.IsAbs(from.GetDir()) {
		return &placed{request: c, caller: found}, err
	}
	if err := refuseLostInstall(wire.Strings(c.start.GetArgv())); err != nil {
		return nil, err
	}
	// The workspace appears at the caller's own path, so a path that a scaffolder writes down is still right after the move.
	if found.SeenAt, err = filepath.EvalSymlinks(from.GetDir()); err != nil {
		return nil, err
	}
	return c.placeInScratch(found.SeenAt, found)
}

// plan makes every decision that needs no sandbox, so that a bad command fails before one is started.
// env has the variables of the --env flags, or of a nested command's caller.
func (c *placed) plan(ctx context.Context, tool toolUse, env environ.Env) (*planned, error) {
	p, err := c.planAudit()
	if err != nil {
		return nil, err
	}
	cfg := p.sandbox.Config
	access, env, err := c.openSecrets(ctx, cfg, tool.agent, env)
	if err != nil {
		return nil, err
	}
	tool.session = access.Agent
	p.tool, p.tokens, p.env = tool, access.Tokens, withRevalidation(env)
	if p.passed, err = c.selectVariables(cfg, env); err != nil {
		return nil, err
	}
	if err := caller.ReadNeeds(&p.sandbox, c.caller, wire.Strings(c.start.GetArgv())); err != nil {
		return nil, err
	}
	p.prepareTool()
	if p.guard, err = c.prepareGuard(cfg); err != nil {
		return nil, err
	}
	p.sandbox.Shares, p.sandbox.Client = sharesOf(p.guard), string(c.start.GetCaller().GetProgram())
	return p, nil
}

// planAudit begins a plan with the settings, the release age and the audit.
func (c *placed) planAudit() (_ *planned, err error) {
	p := &planned{placed: c, policyChanges: c.runner.running.changes()}
	if p.sandbox, err = c.runner.Callers.SandboxRequest(c.caller, c.start.GetIsolation(), c.client.report); err != nil {
		return nil, err
	}
	if c.scratch != nil && c.parent == nil {
		c.scratch.host = p.sandbox.Config.Host
	}
	if p.age, err = c.releaseAge(p.sandbox.Config); err != nil {
		return nil, err
	}
	p.output = c.client.keepTail(p.age)
	p.auditor, err = c.startAuditor(p.sandbox.Config)
	return p, err
}

// acquire boots or resumes the project's sandbox. The caller releases the lease.
func (c *planned) acquire(ctx context.Context) (*leased, error) {
	lease, err := c.runner.Sandboxes.Acquire(ctx, c.sandbox)
	if err != nil {
		return nil, err
	}
	c.runner.setRetention(c.caller, c.sandbox.Config)
	return c.withLease(lease), nil
}

// run puts the command's rules in force, runs it, and reports on it. Each step defers its own cleanup,
// so read the cleanups from the bottom up.
func (c *leased) run(ctx context.Context) (exit *api.Exit, err error) {
	cmd, err := c.joinNetwork()
	if err != nil {
		return nil, err
	}
	defer cmd.leaveNetwork()
	if c.parent == nil {
		defer func() { cmd.explainFailure(exit) }()
	}
	logEnd := cmd.logStart()
	defer func() { logEnd(exit, err) }()

	defer cmd.joinMirror()()
	endFiles := cmd.followFiles()
	defer func() { endFiles(exit) }()
	defer func() { cmd.reportCalls(exit) }()
	defer c.lease.Locks.Join(c.id, c.client.notify)()
	defer cmd.startDevLoop(c.sandbox.Config)()
	defer cmd.takeCalls(c.sandbox.Config)()

	exit, err = cmd.runAudited(ctx)
	cmd.supplyHostPackages(ctx, c.sandbox.Config, exit, c.lease.Mirror)
	return exit, err
}

// runAudited runs the command, unless the audit stops it first.
func (c *running) runAudited(ctx context.Context) (exit *api.Exit, err error) {
	if err := c.checkLocalPackages(ctx); err != nil {
		return nil, err
	}
	defer func() { c.reportLocalPackages(exit) }()

	argv := wire.Strings(c.tool.argv(c.argv()))
	endInstall, err := c.beginInstall(ctx, argv)
	if err != nil {
		return nil, err
	}
	defer func() { endInstall(exit) }()

	defer c.auditor.End()
	if stopped, err := c.auditBefore(ctx, argv); stopped != nil || err != nil {
		return stopped, err
	}
	if exit, err = c.execute(ctx, c.execStart(argv)); err == nil {
		c.completeCopy(exit)
		c.landChanges(ctx, exit)
	}
	c.auditAfter(ctx, argv, exit)
	return exit, err
}
