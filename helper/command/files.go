package command

import (
	"slices"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/files/guard"
	"github.com/fend-dev/fend/helper/sandbox"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/wire"
)

// prepareGuard decides which of the project's files the command may read and write.
func (c *placed) prepareGuard(cfg *config.Config) (*guard.Guard, error) {
	line := c.line
	if start := c.start; len(start.GetEnv())+len(start.GetAllow())+len(start.GetAllowRead())+len(start.GetSecrets()) > 0 ||
		start.GetNetwork()+start.GetIsolation()+start.GetWatch()+start.GetMinAge() != "" || start.GetClaude() {
		line = "" // a remedy must not repeat the line without those flags
	}
	prepared, err := c.runner.guards.Prepare(guard.Command{
		Project: c.caller.Project, Search: c.runner.Callers.Search(c.start.GetCaller()), Env: c.caller.Env,
		Argv: wire.Strings(c.start.GetArgv()), Line: line, Install: c.install, Scratch: c.scratch != nil,
		Files: cfg.Files, AllowWrite: c.start.GetAllowWrite(), AllowGit: c.start.GetAllowGit(),
	})
	if err != nil {
		return nil, err
	}
	c.client.notify(prepared.Notices...)
	return prepared, nil
}

func sharesOf(g *guard.Guard) sandbox.Shares {
	return sandbox.Shares{GitDir: g.Worktree.GitDir, Worktree: g.Worktree.Name, Private: g.Private}
}

// reportFiles tells what became of the project's files. exit is nil if the command was lost.
func (c *running) reportFiles(exit *api.Exit) {
	notices := c.guard.Report(exit)
	c.client.notify(notices...)
	c.endRecording(exit)
	c.client.notify(c.guard.DroppedTokens(c.catFile)...)
	if exit != nil {
		exit.Files = nil // the guest's raw report has been turned into notices
	}
	for _, alarm := range slices.DeleteFunc(notices, func(n facts.Fact) bool { return !n.Message().Urgent }) {
		if c.scratch != nil {
			c.scratch.suspect.Store(true)
		}
		// The client may be gone.
		c.runner.Logger.Warn("the check of the project's files failed", "project", c.caller.Root, "reason", alarm.Message().Text)
	}
}

// followFiles records the command's changes to the project. The function that it returns
// reports on them. Its exit is nil if the command was lost.
func (c *running) followFiles() (end func(*api.Exit)) {
	if !c.isNarrowed() {
		c.guard.ShowCommittedTokens(c.catFile)
		c.beginRecording(c.sandbox.Config)
	}
	return func(exit *api.Exit) {
		if !c.isNarrowed() {
			c.reportFiles(exit)
		}
		if exit == nil {
			c.completeCopy(nil)
		}
	}
}
