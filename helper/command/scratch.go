package command

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/files/history"
	"github.com/fend-dev/fend/files/landing"
	"github.com/fend-dev/fend/files/protect"
	"github.com/fend-dev/fend/files/scratch"
	"github.com/fend-dev/fend/helper/caller"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/wire"
	"github.com/fend-dev/fend/project"
)

// A scratchWorkspace stands in for a project. A command shares it with those that it starts.
type scratchWorkspace struct {
	*scratch.Workspace
	// host has the limits of the history in which its changes are held.
	host config.Host
	// suspect is set once the host's check has found something dangerous in the files. None is then
	// moved without asking.
	suspect atomic.Bool
}

// placeInScratch opens a workspace whose files are meant for the folder dest.
func (c *request) placeInScratch(dest string, from caller.Caller) (*placed, error) {
	workspace, err := c.runner.Scratch.Open(dest)
	if err != nil {
		return nil, fmt.Errorf("make a scratch workspace: %w", err)
	}
	from.Project = project.Project{Root: workspace.Root, Subdir: "."}
	return &placed{request: c, caller: from, scratch: &scratchWorkspace{Workspace: workspace}}, nil
}

func (c *planned) announceScratch() {
	if c.scratch == nil {
		return
	}
	c.client.notify(facts.InScratch{Dir: c.scratch.Dest, Tool: c.tool.held != nil})
}

// closeScratch moves the files that need no consent to the caller's folder, and has the client ask about the rest.
func (c *placed) closeScratch() {
	if c.scratch == nil {
		return
	}
	root, host := c.scratch.Root, c.scratch.host
	held := c.runner.Changes.Open(root, c.scratchHistoryDir(), project.Worktree{}, host)
	defer held.Remove() //nolint:errcheck // else the next helper does it
	// Write the held changes to top-level files now. That is safe, since no top-level file moves without
	// the user's consent.
	c.landInScratch(held, func(name history.Name) bool {
		top, _, deeper := strings.Cut(string(name), "/")
		info, err := os.Lstat(filepath.Join(root, top))
		return !deeper || err != nil || !info.IsDir()
	})
	kept, err := c.runner.Scratch.Close(c.scratch.Workspace)
	if err != nil {
		c.client.notify(facts.ScratchNotClosed{Dir: c.scratch.Root, Err: err})
	}
	if err != nil || kept == nil {
		return
	}
	dest := c.scratch.Dest
	entries, err := c.runner.movable(kept, dest)
	if err != nil {
		c.client.notify(facts.NothingMoved{Err: err, Kept: keptAt(kept)})
		return
	}
	var unasked []scratch.Entry
	if !c.scratch.suspect.Load() {
		unasked = scratch.Unasked(entries, dest, c.runner.Callers.Search(c.start.GetCaller()).Home)
	}
	// There is nothing to ask about one that cannot move.
	unasked = append(unasked, scratch.Blocked(entries, unasked, dest)...)
	c.client.notify(moveOut(kept, unasked, dest)...)
	for _, e := range unasked {
		if _, err := os.Lstat(filepath.Join(kept.Dir, e.Name)); errors.Is(err, fs.ErrNotExist) {
			c.handOver(held, e.Name, filepath.Join(dest, e.Name))
		}
	}
	c.landInScratch(c.runner.Changes.Open(kept.Dir, held.Dir, project.Worktree{}, host), func(history.Name) bool { return true })
	if rest := slices.DeleteFunc(entries, func(e scratch.Entry) bool { return slices.Contains(unasked, e) }); len(rest) > 0 {
		c.client.send(&api.RunResponse{Response: &api.RunResponse_Leftovers{Leftovers: &api.Leftovers{
			Id:       kept.ID,
			Question: facts.MoveQuestion{Files: scratchFiles(rest), Dest: dest}.Message().Text,
			Kept:     wire.Notice(facts.MoveNotApproved{Files: scratchFiles(rest), Kept: keptAt(kept)}),
		}}})
	}
}

// landInScratch writes held changes to the workspace. If any is to a protected path, it tells the user,
// and from then on nothing moves without their consent.
func (c *placed) landInScratch(held *history.Store, wanted func(history.Name) bool) {
	applied, err := held.ApplyAll(wanted)
	if err != nil {
		c.client.notify(facts.ScratchChangesLost{Err: err})
	}
	var protected []string
	for _, e := range applied {
		_, inner := protect.Protected(path.Dir(string(e.Path)))
		if e.Reason == protect.ByInstall || e.Reason == landing.Dependent {
			continue
		}
		if c.scratch.suspect.Store(true); !inner {
			protected = append(protected, string(e.Path))
		}
	}
	if len(protected) > 0 {
		c.client.notify(facts.ScratchHasProtected{Paths: protected})
	}
}

// handOver moves the held changes of a folder that has left the workspace into the history of its new project.
func (c *placed) handOver(held *history.Store, folder, root string) {
	sets, err := held.HandOver(history.Name(folder), func() (*history.Store, error) {
		if err := c.runner.State.Follow(root, c.runner.Sandboxes.StopIfIdle); err != nil {
			return nil, err
		}
		_, err := c.runner.State.Update(root, nil)
		return c.runner.Changes.Open(root, c.runner.Changes.Dir(root), project.Worktree{}, c.scratch.host), err
	})
	if err != nil {
		c.client.notify(facts.ScratchChangesLost{Dir: root, Err: err})
	}
	for _, set := range sets {
		c.client.tellHeld(root, set)
	}
}

// MoveLeftovers moves what a command left in its scratch workspace to the caller's folder, once the user has agreed.
func (r *Runner) MoveLeftovers(req *api.MoveLeftoversRequest) (*api.MoveLeftoversResponse, error) {
	kept := r.Scratch.Kept(req.GetId())
	if kept == nil || !filepath.IsAbs(req.GetCaller().GetDir()) {
		return nil, errors.New("the request must name leftovers, and the caller's folder")
	}
	dest, err := filepath.EvalSymlinks(req.GetCaller().GetDir())
	var entries []scratch.Entry
	if err == nil {
		entries, err = r.movable(kept, dest)
	}
	if err != nil {
		return nil, hint.Wrap(fmt.Errorf("move the command's files: %w", err), "look for them in %s", kept.Dir)
	}
	// The user has heard of those that cannot move.
	if blocked := scratch.Blocked(entries, nil, dest); len(blocked) < len(entries) {
		entries = slices.DeleteFunc(entries, func(e scratch.Entry) bool { return slices.Contains(blocked, e) })
	}
	return &api.MoveLeftoversResponse{Notices: wire.Notices(moveOut(kept, entries, dest))}, nil
}

func (r *Runner) movable(kept *scratch.Kept, dest string) ([]scratch.Entry, error) {
	for _, own := range []string{r.Paths.Home, r.Paths.Cache} {
		if project.Contains(own, dest) {
			return nil, errors.New("this folder is one of fend's own")
		}
	}
	return kept.Entries()
}

// moveOut moves entries to dest. It reports only failures, since the user expects the files there anyway.
func moveOut(kept *scratch.Kept, entries []scratch.Entry, dest string) (notices []facts.Fact) {
	var stayed []scratch.Entry
	var cause error
	for _, e := range entries {
		if err := kept.Move(e, dest); err != nil {
			stayed, cause = append(stayed, e), err
		}
	}
	if len(stayed) > 0 {
		notices = append(notices, facts.MoveFailed{Files: scratchFiles(stayed), Dest: dest, Err: cause, Kept: keptAt(kept)})
	}
	return notices
}

func keptAt(kept *scratch.Kept) facts.Kept { return facts.Kept{Dir: kept.Dir, For: scratch.KeptFor} }

func scratchFiles(entries []scratch.Entry) (files []facts.ScratchFile) {
	for _, e := range entries {
		files = append(files, facts.ScratchFile(e))
	}
	return files
}

// discardScratch deletes a workspace with its sandbox, and all that a command has left there.
func (c *placed) discardScratch() {
	_ = c.runner.Changes.Open(c.scratch.Root, c.scratchHistoryDir(), project.Worktree{}, config.Host{}).Remove() // else the next helper does it
	if err := c.runner.Scratch.Discard(c.scratch.Workspace); err != nil {
		c.runner.Logger.Warn("the workspace of a tool's install is not deleted", "error", err)
	}
}
