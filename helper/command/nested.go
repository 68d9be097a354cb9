package command

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/ecosystem/home"
	"github.com/fend-dev/fend/ecosystem/install"
	"github.com/fend-dev/fend/ecosystem/settings"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/questions"
	"github.com/fend-dev/fend/internal/wire"
)

// A nestedStart is how a running command has started another.
type nestedStart struct {
	call uint64
	// program replaces the first word of an install's command line, as `node /usr/local/bin/npm` does npm.
	program [][]byte
	// env is the calling process's.
	env [][]byte
	// dir is in the guest, and may be outside the project.
	dir string
}

// runNested runs a command for c, whose settings are cfg: an install, or one
// that the sandbox's fend has narrowed. It has no access that c lacks.
func (c *running) runNested(cfg *config.Config, call *control.Call, client *nestedClient) *control.CallAnswer {
	wanted := call.GetCommand()
	stricter, err := c.checkInnerFlags(wanted.GetFlags(), cfg)
	argv := wire.Strings(wanted.GetArgv())
	plain := install.Plain(argv)
	switch narrows := stricter != (narrowing{}); {
	case err != nil:
		return refusal(err)
	case wanted.GetFlags() != nil && !narrows:
		return &control.CallAnswer{InPlace: true}
	case len(argv) == 0 || plain == nil && !narrows || c.install || !path.IsAbs(wanted.GetDir()):
		return refusal(errors.New("that is nothing that this command can start"))
	}
	child := c.child(call, argv, plain, stricter, client)
	defer c.outermost().keepOutput()()
	plan := child.planNarrowed
	if child.install {
		plan = child.planNestedInstall
	}
	planned, err := plan(client.ctx)
	var exit *api.Exit
	if err == nil {
		exit, err = planned.withLease(c.lease).run(client.ctx)
	}
	if err == nil {
		return &control.CallAnswer{Status: exit.GetStatus(), Signal: exit.GetSignal(), Error: exit.GetReason()}
	}
	// The user is told, and not the guest, since the error may quote the host's files.
	if client.ctx.Err() == nil && c.lease.Life.Err() == nil {
		c.client.notify(facts.NestedCommandFailed{Line: child.line, Err: err})
	}
	return &control.CallAnswer{Status: api.StatusFailed}
}

// child describes the command that a call starts. plain is the install in argv, or nil if that is none.
func (c *running) child(call *control.Call, argv, plain []string, stricter narrowing, client *nestedClient) *placed {
	wanted := call.GetCommand()
	asked := &request{
		runner: c.runner, id: questions.NestedID(c.id, rand.Text()), start: c.nestedFlags(), install: plain != nil, flags: c.flags,
		parent: c, nested: &nestedStart{call: call.GetNumber(), env: wanted.GetEnv(), dir: path.Clean(wanted.GetDir())},
		client: &runClient{Helper_RunServer: client},
	}
	if asked.install {
		asked.nested.program, argv = wanted.GetArgv()[:len(argv)-len(plain)+1], plain
	}
	asked.line = install.Describe(argv, asked.typedValues())
	asked.flags.Mode, asked.start.MinAge = cmp.Or(stricter.mode, asked.flags.Mode), cmp.Or(stricter.minAge, asked.start.GetMinAge())
	asked.start.Argv, asked.start.Umask = wire.Bytes(argv), new(wanted.GetUmask()&0o777)
	for _, name := range []string{"SIGHUP", "SIGINT"} {
		if slices.Contains(wanted.GetIgnoredSignals(), name) {
			asked.start.Stdio.IgnoredSignals = append(asked.start.Stdio.IgnoredSignals, name)
		}
	}
	child := &placed{request: asked, caller: c.caller, scratch: c.scratch}
	child.caller.Subdir = subdirOnHost(c.caller.Root, c.lease.Places, asked.nested.dir)
	return child
}

// planNestedInstall plans the install as if it had been typed with its parent's flags, except those for
// secrets.
func (c *placed) planNestedInstall(ctx context.Context) (*planned, error) {
	env := settings.ForInstall(environ.Parse(wire.Strings(c.nested.env)))
	env["PWD"] = c.nested.dir
	p, err := c.plan(ctx, toolUse{}, env)
	if err != nil {
		return nil, err
	}
	// The install must not get a user's variable that its parent did not get, or the parent could read
	// the value through it.
	outer, cfg := c.parent.outermost(), p.sandbox.Config
	cfg.Env = slices.DeleteFunc(cfg.Env, func(name string) bool { _, replaced := outer.env[name]; return replaced })
	maps.DeleteFunc(p.passed, func(name, _ string) bool { _, has := outer.passed[name]; return !has })
	return p, nil
}

// planNarrowed takes the secrets and the guard from the parent. Neither may follow
// from the command's own line, which the guest has written.
func (c *placed) planNarrowed(context.Context) (*planned, error) {
	p, err := c.planAudit()
	if err != nil {
		return nil, err
	}
	p.tokens, p.guard, p.passed = c.parent.tokens, c.parent.guard, c.parent.passed
	p.env = withRevalidation(environ.Parse(wire.Strings(c.nested.env)))
	return p, nil
}

// nestedFlags returns the flags of this command that also apply to a command that it starts.
func (c *running) nestedFlags() *api.Start {
	start := &api.Start{
		Caller: c.start.GetCaller(), Stdio: &api.Stdio{}, Isolation: c.start.GetIsolation(), MinAge: c.start.GetMinAge(),
		Network: c.start.GetNetwork(), Allow: c.start.GetAllow(), AllowRead: c.start.GetAllowRead(),
		CanAsk: c.start.GetCanAsk(), ReportBlocked: c.start.GetReportBlocked(), ReportAllowed: c.start.GetReportAllowed(),
	}
	for _, typed := range c.start.GetAllowWrite() {
		if !filepath.IsAbs(typed) {
			typed = filepath.Join(c.caller.Root, c.caller.Subdir, typed)
		}
		start.AllowWrite = append(start.AllowWrite, typed)
	}
	// Every install gets a registry's stored token anyway. Passing the flag on only saves asking the user.
	for _, token := range c.tokens {
		if token.Registry != "" && token.Typed() {
			start.Secrets = append(start.Secrets, token.Name)
		}
	}
	return start
}

// completeStart adds the dummy values for tokens to start, and the fields that only a nested command or an
// install needs.
func (c *running) completeStart(start *control.ExecStart) (err error) {
	start.Env = c.withStandIns(start.Env)
	switch {
	case c.isNarrowed():
		start.Call, start.Env = c.nested.call, c.nested.env
	case c.nested != nil:
		start.Call, start.Argv = c.nested.call, slices.Concat(c.nested.program, start.GetArgv()[1:])
	}
	if !c.install {
		return nil
	}
	start.HomeLinks = settings.HomeLinks()
	start.Shared, err = home.Shared(home.Install{
		Argv: wire.Strings(start.GetArgv()), Dir: start.GetDir(), Env: environ.Parse(wire.Strings(start.GetEnv())), Places: c.lease.Places,
	})
	return err
}

// A nestedClient is the client of a nested command. It passes fend's messages on to the user's client. The
// command's streams and signals stay in the guest.
type nestedClient struct {
	api.Helper_RunServer
	parent  *runClient
	ctx     context.Context
	started atomic.Bool
}

func (c *nestedClient) Context() context.Context { return c.ctx }

func (c *nestedClient) Recv() (*api.RunRequest, error) {
	<-c.ctx.Done()
	return nil, c.ctx.Err()
}

func (c *nestedClient) Send(response *api.RunResponse) error {
	switch kind := response.GetResponse().(type) {
	case *api.RunResponse_Started:
		c.started.Store(true)
		return nil
	case *api.RunResponse_Output, *api.RunResponse_Preparing:
		return nil
	case *api.RunResponse_Audited:
		kind.Audited.OfferFix = false // the terminal is still the parent's
	case *api.RunResponse_Notice:
		// What is wrong with the project was said when the parent started.
		if !c.started.Load() && !kind.Notice.GetUrgent() && c.parent.hasSaid(kind.Notice) {
			return nil
		}
	}
	response.Nested = true
	c.parent.send(response)
	return nil
}
