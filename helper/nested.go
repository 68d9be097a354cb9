package helper

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/ecosystem/home"
	"github.com/fend-dev/fend/ecosystem/install"
	"github.com/fend-dev/fend/ecosystem/settings"
	"github.com/fend-dev/fend/helper/questions"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/hint"
)

// A nestedStart is how a running command has started an install.
type nestedStart struct {
	call uint64
	// program has the words that stand for the first of the install's, such as `node /usr/local/bin/npm`.
	program [][]byte
	// dir is in the guest, and may be outside the project.
	dir string
}

// runNested runs an install for parent, as if it had been typed with parent's
// flags. It has neither parent's secrets nor any access that parent lacks.
func (s *server) runNested(parent *command, call *control.Call, client *nestedClient) *control.CallAnswer {
	request := call.GetInstall()
	plain := install.Plain(toStrings(request.GetArgv()))
	if plain == nil || parent.install || !path.IsAbs(request.GetDir()) {
		return refusal(errors.New("that is no install that this command can start"))
	}
	dir := path.Clean(request.GetDir())
	cmd := &command{
		id: questions.NestedID(parent.id, rand.Text()), start: parent.nestedFlags(), caller: parent.caller, install: true,
		line: install.Describe(plain, slices.Collect(maps.Values(environ.Parse(toStrings(parent.start.GetEnv()))))),
		env:  settings.ForInstall(environ.Parse(toStrings(request.GetEnv()))),

		parent: parent, flags: parent.flags, scratch: parent.scratch, lease: parent.lease,
		nested: &nestedStart{call: call.GetNumber(), program: request.GetArgv()[:len(request.GetArgv())-len(plain)+1], dir: dir},
		client: &runClient{Helper_RunServer: client}, hostPorts: make(chan []uint16, 1),
	}
	cmd.caller.Subdir, cmd.env["PWD"] = subdirOnHost(parent.caller.Root, dir), dir
	cmd.start.Argv, cmd.start.Umask = toBytes(plain), new(request.GetUmask()&0o777)
	for _, name := range []string{"SIGHUP", "SIGINT"} {
		if slices.Contains(request.GetIgnoredSignals(), name) {
			cmd.start.Stdio.IgnoredSignals = append(cmd.start.Stdio.IgnoredSignals, name)
		}
	}
	defer parent.keepOutput()()

	changes := s.running.changes()
	req, err := s.prepare(client.ctx, cmd)
	var exit *api.Exit
	if err == nil {
		// Where parent has a placeholder or nothing in place of the user's variable, the install must not show it the value.
		req.Config.Env = slices.DeleteFunc(req.Config.Env, func(name string) bool { _, replaced := parent.env[name]; return replaced })
		maps.DeleteFunc(cmd.caller.passed, func(name, _ string) bool { _, has := parent.caller.passed[name]; return !has })
		exit, err = s.supervise(client.ctx, cmd, req, changes)
	}
	if err == nil {
		return &control.CallAnswer{Status: exit.GetStatus(), Signal: exit.GetSignal(), Error: exit.GetReason()}
	}
	// The user is told, and not the guest, since the error may quote the host's files.
	if client.ctx.Err() == nil && parent.lease.Life.Err() == nil {
		parent.client.notify(&api.Notice{Urgent: true, Text: validText("`" + cmd.line + "`: " + err.Error()), Hint: validText(hint.Of(err))})
	}
	return &control.CallAnswer{Status: api.StatusFailed}
}

// nestedFlags returns those of the command's flags that hold for an install which it starts.
func (c *command) nestedFlags() *api.Start {
	start := &api.Start{
		Caller: c.start.GetCaller(), Stdio: &api.Stdio{}, Isolation: c.start.GetIsolation(), MinAge: c.start.GetMinAge(),
		Network: c.start.GetNetwork(), Allow: c.start.GetAllow(), AllowRead: c.start.GetAllowRead(),
		CanAsk: c.start.GetCanAsk(), ReportBlocked: c.start.GetReportBlocked(), ReportAllowed: c.start.GetReportAllowed(),
	}
	for _, typed := range c.start.GetAllowWrite() {
		if !filepath.IsAbs(typed) {
			typed = path.Join(c.caller.guestDir(), typed)
		}
		start.AllowWrite = append(start.AllowWrite, typed)
	}
	// Every install has a registry's stored token. The flag only spares the question.
	for _, token := range c.tokens {
		if token.Registry != "" && token.Typed() {
			start.Secrets = append(start.Secrets, token.Name)
		}
	}
	return start
}

// subdirOnHost returns the nearest folder to the guest's dir that is in the project
// on the host too. The host reads settings there, so no symlink may lead to it.
func subdirOnHost(root, dir string) string {
	subdir, inProject := strings.CutPrefix(dir, guest.Workspace+"/")
	for ; inProject && subdir != "."; subdir = filepath.Dir(subdir) {
		if resolved, err := filepath.EvalSymlinks(filepath.Join(root, subdir)); err == nil && resolved == filepath.Join(root, subdir) {
			return subdir
		}
	}
	return "."
}

// dir is the command's current folder in the guest.
func (c *command) dir() string {
	if c.nested != nil {
		return c.nested.dir
	}
	return c.caller.guestDir()
}

// completeInstall adds to start what only an install has.
func (c *command) completeInstall(start *control.ExecStart) (err error) {
	if c.nested != nil {
		start.Call, start.Argv = c.nested.call, slices.Concat(c.nested.program, start.GetArgv()[1:])
	}
	start.HomeLinks = settings.HomeLinks()
	start.Shared, err = home.Shared(home.Install{Argv: toStrings(start.GetArgv()), Dir: start.GetDir(), Env: environ.Parse(toStrings(start.GetEnv()))})
	return err
}

// A nestedClient stands for the user's client to a nested install. It passes on
// what fend has to say. The install's streams and signals stay in the guest.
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
