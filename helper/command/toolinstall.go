package command

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/ecosystem/install"
	"github.com/fend-dev/fend/helper/caller"
	"github.com/fend-dev/fend/helper/policy"
	"github.com/fend-dev/fend/helper/tools"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/questions"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/internal/wire"
	"github.com/fend-dev/fend/vmm/cache"
)

// installTools serves `fend tool add` and `fend tool update`. It stops at the first that fails.
func (c *request) installTools(ctx context.Context) (*api.Exit, error) {
	request := c.start.GetInstallTools()
	wants, err := c.runner.Tools.Wants(request.GetNames(), request.GetUpdate(), request.GetAllowScripts())
	if err != nil {
		return nil, err
	}
	if len(wants) == 0 {
		c.client.notify(facts.NoTools{})
	}
	for _, want := range wants {
		if stopped, err := c.installTool(ctx, want, c.start); stopped != nil || err != nil {
			return stopped, err
		}
	}
	return &api.Exit{}, nil
}

// installTool installs want for the command's client, under the rules in flags, in a sandbox
// that has an empty workspace and is then deleted. stopped is set if the audit has stopped it.
func (c *request) installTool(ctx context.Context, want tools.Want, flags *api.Start) (stopped *api.Exit, err error) {
	from, argv := c.start.GetCaller(), want.InstallArgv()
	client := &toolInstallClient{nestedClient: nestedClient{Helper_RunServer: c.client, parent: c.client, ctx: ctx}}
	asked := &request{
		runner: c.runner, id: questions.NestedID(c.id, rand.Text()), install: true, line: install.Describe(argv, nil),
		client: &runClient{Helper_RunServer: client}, addsTool: want.String(),
		start: &api.Start{
			Caller: from, Argv: wire.Bytes(argv), Stdio: &api.Stdio{Stdin: api.Stdio_KIND_NULL, Stderr: api.Stdio_KIND_STDOUT},
			CanAsk: c.start.GetCanAsk(), Isolation: flags.GetIsolation(), MinAge: flags.GetMinAge(),
			Network: flags.GetNetwork(), Allow: flags.GetAllow(), AllowRead: flags.GetAllowRead(), Secrets: flags.GetSecrets(),
		},
	}
	if asked.flags, err = policy.ParseFlags(asked.start); err != nil {
		return nil, err
	}
	placed, err := asked.placeInScratch(filepath.Join(c.runner.Paths.Home, api.ToolsDir), caller.Caller{Env: c.runner.Callers.EnvWithoutProject(from)})
	if err != nil {
		return nil, err
	}
	defer placed.discardScratch()
	planned, err := placed.plan(ctx, toolUse{}, nil)
	if err != nil {
		return nil, err
	}
	rules := &planned.sandbox.Config.Audit
	rules.FixOnInstall, rules.Rebuild = false, rules.Rebuild || want.RunsScripts()
	npm, err := planned.acquire(ctx)
	if err != nil {
		return nil, err
	}
	defer npm.lease.Release()
	c.client.send(&api.RunResponse{Response: &api.RunResponse_Preparing{Preparing: &api.Preparing{CommandId: c.id}}})
	c.client.report(cache.Progress{Step: facts.InstallingTool(want.String())})

	in := tools.Install{Want: want, Host: npm.caller.Env, Sandbox: func(ctx context.Context, argv []string, stdout io.Writer) error {
		_, err := npm.execOwnProgram(ctx, npm.lease, argv, nil, stdout)
		return err
	}}
	if in.SandboxPrograms, err = in.Sandbox.Prepare(ctx); err != nil {
		return nil, err
	}
	exit, err := npm.run(ctx)
	switch {
	case err != nil:
		return nil, err
	case npm.auditor.Outcome().Status != 0:
		return &api.Exit{Status: npm.auditor.Outcome().Status}, nil
	case exit.GetStatus() != 0:
		return nil, hint.Wrap(fmt.Errorf("npm could not install %s:\n%s", want, client.lastLines()), "nothing was changed; mend the cause, and run the command again")
	}
	in.Downloads, in.Unpack = npm.auditor.Inventory.Packages(), !npm.lease.VM
	notices, err := c.runner.Tools.Add(ctx, in)
	c.client.notify(notices...)
	return nil, err
}

// A toolInstallClient keeps npm's output for an error message, because the user's streams may be meant
// for the tool itself. It passes on fend's own messages, except that the audit was clean.
type toolInstallClient struct {
	nestedClient
	tail []byte
}

func (c *toolInstallClient) Send(response *api.RunResponse) error {
	c.tail = append(c.tail, response.GetOutput().GetStdout()...)
	c.tail = c.tail[max(len(c.tail)-maxKeptOutput, 0):]
	if a := response.GetAudited(); a != nil && a.GetStatus() == 0 && len(a.GetFindings()) == 0 && a.GetUnaudited() == nil {
		return nil
	}
	return c.nestedClient.Send(response)
}

func (c *toolInstallClient) lastLines() string {
	const most = 15
	lines := slices.Collect(strings.Lines(safetext.Lines(strings.TrimSpace(string(c.tail)), 300)))
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.Contains(line, "A complete log of this run") })
	return strings.Join(lines[max(len(lines)-most, 0):], "")
}

// refuseLostInstall refuses a global install outside any project, where the sandbox is deleted as soon
// as the command ends.
func refuseLostInstall(argv []string) error {
	global, ok := install.GlobalOf(argv)
	if !ok {
		return nil
	}
	fact := facts.GlobalInstallWithoutProject{Verb: global.Verb}
	for _, name := range global.Packages {
		fact.Packages = append(fact.Packages, install.Quote(name))
	}
	return facts.Error(fact)
}
