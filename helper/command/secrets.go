package command

import (
	"context"
	"strings"

	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/ecosystem/install"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/wire"
	"github.com/fend-dev/fend/network/registry"
	"github.com/fend-dev/fend/secrets"
	"github.com/fend-dev/fend/secrets/agents"
	"github.com/fend-dev/fend/secrets/keyring"
)

// openSecrets settles which secrets a command has. It returns them, and the
// variables in typed with the secrets' placeholders added. agent is nil for most commands.
func (c *placed) openSecrets(ctx context.Context, cfg *config.Config, agent *agents.Agent, typed environ.Env) (*secrets.Access, environ.Env, error) {
	request := secrets.Command{
		Env: c.caller.Env, Keyring: keyring.For(c.caller.Env), Flags: c.start.GetSecrets(), Listed: cfg.Secrets,
		Install: c.install, Agent: agent, Args: wire.Strings(c.start.GetArgv()), Variables: typed,
	}
	// A scratch workspace is not a project, so an "always" is not stored for it.
	if c.scratch == nil {
		request.StateDir = c.runner.State.Dir(c.caller.Root)
	}
	access, err := c.runner.Secrets.Open(ctx, request)
	if err != nil {
		return nil, nil, err
	}
	c.client.notify(access.Notices...)
	variables := access.Variables(typed)
	setDefault := func(name, value string) {
		if _, set := variables[name]; !set {
			variables[name] = value
		}
	}
	for _, token := range access.Tokens {
		// npm refuses to write without a token of its own. The gateway drops this one.
		if prefix, ok := strings.CutPrefix(token.Registry, "https:"); ok && install.WritesRegistry(request.Args) {
			setDefault("npm_config_"+prefix+":_authToken", registry.DummyToken)
		}
	}
	return access, variables, nil
}
