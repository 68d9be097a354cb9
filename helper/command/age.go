package command

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/audit/age"
	"github.com/fend-dev/fend/audit/fix"
	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/ecosystem/packument"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/wire"
)

// maxKeptOutput is how much of the end of a command's output is kept. It is enough for a package
// manager's final error.
const maxKeptOutput = 16 << 10

// releaseAge applies --min-age to cfg, and returns the filter that withholds young releases. That is nil if the age is off.
func (c *placed) releaseAge(cfg *config.Config) (_ *age.Filter, err error) {
	if flag := c.start.GetMinAge(); flag != "" {
		if cfg.ReleaseAge.Min, err = config.ParseMinAge(flag); err != nil {
			return nil, fmt.Errorf("--min-age: %w", err)
		}
	}
	if cfg.ReleaseAge.Min == 0 {
		return nil, nil
	}
	privateScopes := sync.OnceValue(func() []string { return c.runner.Callers.PrivateScopes(cfg) })
	return &age.Filter{
		Min: time.Duration(cfg.ReleaseAge.Min), Exclude: cfg.ReleaseAge.Exclude,
		IsPrivate: func(name, url string) bool {
			scope, _, _ := strings.Cut(name, "/")
			return cfg.Registry.ServesOwnScope(name, url) && slices.Contains(privateScopes(), scope)
		},
		Project: &age.Project{
			Root: c.caller.Root, Subdir: c.caller.Subdir, Start: time.Now(),
			Fixes: func() []lockfile.Package { return fix.Chosen(c.runner.State.Dir(c.caller.Root)) },
		},
	}, nil
}

// withRevalidation adds the variables that keep a package manager from reusing metadata.
// They are set with the age off too, or bun would reuse what an earlier command was given.
func withRevalidation(env environ.Env) environ.Env {
	all := environ.Env(maps.Clone(packument.RevalidateEnv))
	maps.Copy(all, env)
	return all
}

// keepTail makes the client keep the end of the output, which filter reads once the command has ended.
// With a nil filter it does nothing.
func (c *runClient) keepTail(filter *age.Filter) *outputTail {
	if filter == nil {
		return nil
	}
	tail := &outputTail{Helper_RunServer: c.Helper_RunServer, filter: filter}
	c.Helper_RunServer = tail
	return tail
}

// reportReleaseAge tells the user if withholding a release made a difference.
func (c *running) reportReleaseAge(exit *api.Exit) {
	if c.age == nil || exit == nil || exit.GetSignal() != "" {
		return
	}
	failed, output := exit.GetStatus() != 0, ""
	// A nested command's output is a part of its parent's.
	if printer := c.outermost(); failed && printer.output != nil {
		printer.client.mu.Lock()
		output = string(printer.output.tail)
		printer.client.mu.Unlock()
	}
	args := wire.Strings(c.start.GetArgv()[1:])
	c.withheld = c.age.Withheld(args, output)
	for _, fact := range c.age.Notices(args, output) {
		switch chosen, gotOlder := fact.(facts.OlderReleaseChosen); {
		case failed && !gotOlder:
			c.client.notify(facts.Urgent{Fact: fact})
		case failed || !gotOlder:
			c.client.notify(fact)
		case c.install || !chosen.Indirect:
			c.client.notify(facts.OlderReleaseSufficed{Chosen: chosen, Nested: c.parent != nil})
		}
	}
}

// keepOutput makes the client keep the end of the output while a nested command runs, until done is
// called.
func (c *running) keepOutput() (done func()) {
	if c.output == nil {
		return func() {}
	}
	c.output.nested.Add(1)
	return func() { c.output.nested.Add(-1) }
}

// An outputTail keeps the end of a command's output once a release has been
// withheld. Only the package manager knows which version it could not find.
// The lock of the runClient guards it.
type outputTail struct {
	api.Helper_RunServer
	filter *age.Filter
	tail   []byte
	// nested counts the nested commands that are running.
	nested atomic.Int32
}

func (o *outputTail) Send(response *api.RunResponse) error {
	if output := response.GetOutput(); output != nil && (o.nested.Load() > 0 || o.filter.Active()) {
		for _, data := range [][]byte{output.GetStdout(), output.GetStderr(), output.GetTerminal()} {
			o.tail = append(o.tail, data[max(len(data)-maxKeptOutput, 0):]...)
		}
		o.tail = o.tail[max(len(o.tail)-maxKeptOutput, 0):]
	}
	return o.Helper_RunServer.Send(response)
}
