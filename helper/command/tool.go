package command

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/helper/caller"
	"github.com/fend-dev/fend/helper/sandbox"
	"github.com/fend-dev/fend/helper/tools"
	"github.com/fend-dev/fend/internal/envvars"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/wire"
	"github.com/fend-dev/fend/secrets"
	"github.com/fend-dev/fend/secrets/agents"
	"github.com/fend-dev/fend/secrets/keyring"
)

// toolUse describes the installed tool that a command runs. It is zero for any other command.
type toolUse struct {
	held *tools.Held
	// agent is the coding agent whose token the command gets, and session has that token.
	agent   *agents.Agent
	session *agents.Session
}

func (t toolUse) release() {
	if t.held != nil {
		t.held.Files.Release()
	}
}

// findTool looks the command up among the user's tools, and installs a coding agent at its first use.
// stopped is set if the audit has stopped that install.
func (c *request) findTool(ctx context.Context) (use toolUse, stopped *api.Exit, err error) {
	start := c.start
	if start.GetClaude() {
		use.agent = agents.Named(agents.Claude)
	} else if !start.GetFindTool() {
		return use, nil, nil
	}
	name := string(start.GetArgv()[0])
	if use.held, err = c.runner.Tools.Hold(ctx, name); err != nil {
		return use, nil, err
	}
	agent := agents.Named(name)
	if agent == nil {
		return use, nil, nil
	}
	use.agent, start.AllowGit = agent, true
	if use.held != nil {
		return use, nil, nil // no other package can have an agent's name
	}
	// Check that there is a token before the download, which is large.
	env := caller.Env(start.GetCaller())
	if _, err := c.runner.Secrets.Open(ctx, secrets.Command{Env: env, Keyring: keyring.For(env), Flags: start.GetSecrets(), Variables: c.typedEnv(), Agent: agent}); err != nil {
		return use, nil, err
	}
	// The other flags are meant for the agent, and not for its install.
	flags := &api.Start{Isolation: start.GetIsolation(), MinAge: start.GetMinAge()}
	if stopped, err := c.installTool(ctx, tools.AgentWant(agent), flags); stopped != nil || err != nil {
		return use, stopped, err
	}
	if use.held, err = c.runner.Tools.Hold(ctx, name); use.held == nil && err == nil {
		err = hint.Wrap(fmt.Errorf("%s has no program named %s", agent.Package, name), "%s", facts.AddOtherVersion(name))
	}
	return use, nil, err
}

// prepareTool gives a tool its layer and its home, and none of the variables by
// which the project's settings could have it load the project's code.
func (c *planned) prepareTool() {
	tool, req := c.tool.held, &c.sandbox
	if tool == nil {
		return
	}
	req.Layers, req.Home = []sandbox.Layer{{Name: tool.MountName(), Layer: tool.Files}}, tool.Package
	typed := strings.Fields(c.caller.Env[envvars.Typed])
	withheld := func(name string) bool { return tools.Alters(name, c.caller.Env[name]) && !slices.Contains(typed, name) }
	req.Config.Env = slices.DeleteFunc(req.Config.Env, withheld)
	maps.DeleteFunc(c.passed, func(name, _ string) bool { return withheld(name) })
}

// readyTool audits the tool's packages and writes a coding agent's settings. It needs a running sandbox.
func (c *leased) readyTool(ctx context.Context) error {
	tool, session := c.tool.held, c.tool.session
	if tool == nil {
		return nil
	}
	name := string(c.start.GetArgv()[0])
	switch malware, err := c.runner.toolChecks.Check(ctx, c.auditor, tool.Packages); {
	case err != nil:
		return err
	case malware:
		c.client.notify(facts.ToolHasMalware{Program: name, Package: tool.Package, Version: tool.Version})
	}
	if agents.Named(name) == nil {
		return nil
	}
	if err := c.moveClaudesHome(ctx); err != nil {
		return err
	}
	if _, err := c.runOwnProgram(ctx, c.lease, session.SettingsArgv(time.Now())); err != nil {
		return fmt.Errorf("write the settings of %s: %w", session.Title, err)
	}
	return nil
}

// argv rewrites a command line to start the tool's program by its full path, whatever the PATH is.
func (t toolUse) argv(typed [][]byte) [][]byte {
	if t.held == nil {
		return typed
	}
	name := string(typed[0])
	program := []string{t.held.Path(name)}
	if agent := agents.Named(name); agent != nil {
		program = append(program, agent.Args...)
	}
	return append(wire.Bytes(program), typed[1:]...)
}
