package helper

import (
	"slices"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/helper/guard"
	"github.com/fend-dev/fend/helper/sandbox"
)

// prepareGuard settles what the command may do in its project, and so what its sandbox shares.
func (s *server) prepareGuard(cmd *command, req *sandbox.Request) (err error) {
	line := cmd.line
	if start := cmd.start; len(start.GetEnv())+len(start.GetAllow())+len(start.GetAllowRead())+len(start.GetSecrets()) > 0 ||
		start.GetNetwork()+start.GetIsolation()+start.GetWatch()+start.GetMinAge() != "" || start.GetClaude() {
		line = "" // a remedy that left out those flags would be another command
	}
	cmd.guard, err = s.guards.Prepare(guard.Command{
		Project: cmd.caller.Project, Search: s.search(cmd.start.GetCaller()), Env: cmd.caller.env,
		Argv: toStrings(cmd.start.GetArgv()), Line: line, Install: cmd.install, Scratch: cmd.scratch != nil,
		Files: req.Config.Files, AllowWrite: cmd.start.GetAllowWrite(), AllowGit: cmd.start.GetAllowGit(),
	})
	if err != nil {
		return err
	}
	req.Shares = sharesOf(cmd.guard)
	cmd.client.notify(cmd.guard.Notices...)
	return nil
}

func sharesOf(g *guard.Guard) sandbox.Shares {
	return sandbox.Shares{GitDir: g.Worktree.GitDir, Worktree: g.Worktree.Name, Private: g.Private}
}

// reportFiles tells what became of the project's files. exit is nil if the command was lost.
func (s *server) reportFiles(cmd *command, exit *api.Exit) {
	notices := cmd.guard.Report(exit)
	cmd.client.notify(notices...)
	s.endRecording(cmd, exit)
	if exit != nil {
		exit.Files = nil // it is the guest's word, and has been put into fend's
	}
	for _, alarm := range slices.DeleteFunc(notices, func(n *api.Notice) bool { return !n.GetUrgent() }) {
		cmd.alarmed = true
		// The client may be gone.
		s.logger.Warn("the check of the project's files failed", "project", cmd.caller.Root, "reason", alarm.GetText())
	}
}
