package command

import (
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/files/history"
	"github.com/fend-dev/fend/files/landing"
	"github.com/fend-dev/fend/internal/facts"
)

const (
	// reportWait is for a sandbox to send the last changes of a command whose client has gone.
	reportWait = 10 * time.Second
	// manyDeleted is how many of the user's files a command may delete before fend mentions undo.
	manyDeleted = 10
)

// A recording follows one command's changes to its project.
type recording struct {
	*history.Recording
	agent   control.FilesClient
	started time.Time
	leave   func()
}

// scratchHistoryDir returns where a scratch workspace's held changes are kept. It is outside the
// workspace's state, which is deleted before those changes move to their new project. A nested install
// shares its parent's folder.
func (c *placed) scratchHistoryDir() string {
	id, _, _ := strings.Cut(c.id, ".")
	return filepath.Join(c.runner.Paths.Home, "run", "changes-"+id)
}

// beginRecording starts recording the command's changes. Call it just before the command starts.
func (c *running) beginRecording(cfg *config.Config) {
	root := c.caller.Root
	dir := c.runner.Changes.Dir(root)
	if c.scratch != nil {
		dir = c.scratchHistoryDir()
	}
	var parent *history.Recording
	if c.parent != nil {
		parent = c.outermost().recording.Load().Recording
	}
	c.guard.Begin()
	c.guard.Rules.CommandId = c.id
	r := &recording{
		Recording: c.runner.Changes.Open(root, dir, c.guard.Worktree, cfg.Host).Begin(c.line, c.guard, parent),
		agent:     control.NewFilesClient(c.lease.Agent.Services), started: time.Now(),
	}
	r.leave = c.runner.changeStreams.Join(c.lease.Life, r.agent, c.id, r.Recording, func(err error) {
		c.runner.Logger.Warn("the sandbox's changes are no longer recorded", "project", root, "error", err)
	})
	c.recording.Store(r)
}

// catchUp has a running command report its changes, and see what the helper has written.
func (c *running) catchUp(ctx context.Context) {
	if r := c.recording.Load(); r != nil {
		ctx, cancel := context.WithTimeout(ctx, reportWait)
		defer cancel()
		c.lease.Wake()
		_, _ = r.agent.Report(ctx, &control.ReportRequest{CommandId: c.id}) // on failure, the changes that it has sent so far are used
	}
}

// endRecording tells the user what is held, and what cannot be undone. exit is nil if the command was lost.
func (c *running) endRecording(exit *api.Exit) {
	r := c.recording.Load()
	ctx, cancel := context.WithTimeout(c.lease.Life, reportWait)
	defer cancel()
	lost := exit.GetFiles().GetUnreported()
	if exit == nil {
		_, err := r.agent.Report(ctx, &control.ReportRequest{CommandId: c.id, AwaitEnd: true})
		lost = err != nil
	}
	r.leave()
	outcome := r.End(lost)
	if outcome.LostHeld || lost && exit != nil {
		c.client.notify(facts.HeldChangesLost{})
	}
	if c.scratch != nil {
		return // there is nothing of the user's to undo, and closeScratch tells of what is held
	}
	c.client.notify(c.undoNotices(outcome)...)
	if outcome.Set != nil {
		c.client.tellHeld(c.caller.Root, outcome.Set)
	}
}

// catFile reads git's objects in the sandbox. The host runs no git on a project.
func (c *running) catFile(names []string) ([]byte, error) {
	const script = `printf '%s\n' "$@" | GIT_NO_LAZY_FETCH=1 /usr/bin/git -C "$0" -c core.fsmonitor=false cat-file --batch`
	return c.runOwnProgram(c.lease.Life, c.lease.InProjectHome(), append([]string{"/bin/sh", "-c", script, guest.Workspace}, names...))
}

func (c *running) undoNotices(outcome history.Outcome) []facts.Fact {
	if outcome.Incomplete != "" {
		return []facts.Fact{facts.UndoIncomplete{ID: outcome.ID, Cause: outcome.Incomplete, Saved: outcome.Set != nil}}
	}
	if deleted := c.countDeleted(outcome.Set); deleted >= manyDeleted {
		return []facts.Fact{facts.ManyDeleted{ID: outcome.ID, Count: deleted}}
	}
	return nil
}

// countDeleted leaves out what was only moved, a build's output, and what went in a checkout.
func (c *running) countDeleted(set *history.Set) (deleted int) {
	if set == nil || len(set.Entries) < manyDeleted {
		return 0
	}
	if head, _ := c.guard.Repo().Head(); c.guard.Rules.GetAllowGit() && head != set.Head {
		return 0
	}
	arrived := map[history.Stamp]int{}
	for _, e := range set.Entries {
		arrived[e.After.Stamp]++
	}
	ignored, done := c.guard.Ignored()
	defer done()
	for _, e := range set.Entries {
		if e.State != history.Applied || !e.Before.IsRegular() || e.After.Exists() {
			continue
		}
		parts := strings.Split(path.Dir(string(e.Path)), "/")
		if arrived[e.Before.Stamp]--; arrived[e.Before.Stamp] < 0 && (!slices.ContainsFunc(parts, landing.IsOutput) || !ignored(string(e.Path), false)) {
			deleted++
		}
	}
	return deleted
}

// landChanges writes those of the command's held changes that need no question.
func (c *running) landChanges(ctx context.Context, exit *api.Exit) {
	r := c.recording.Load()
	// An install that was cut off may have left half a lockfile.
	if r == nil || exit.GetFiles().GetUnreported() || c.install && c.wasCutOff(exit) {
		return
	}
	if set := r.Set(); set != nil && len(set.Held()) > 0 {
		decision := c.guard.Decide(set, r.started, c.catFile)
		if r.Land(decision.Landings, decision.Reasons); c.parent != nil && len(decision.Landings) > 0 {
			c.outermost().catchUp(ctx)
		}
	}
}
