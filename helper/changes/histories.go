// Package changes serves `fend changes` and `fend undo`, and opens each project's history. Start with
// [Service]. The history itself is in package history.
package changes

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/files/guard"
	"github.com/fend-dev/fend/files/history"
	"github.com/fend-dev/fend/helper/caller"
	"github.com/fend-dev/fend/helper/state"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/project"
)

// A Service has the history of every project.
type Service struct {
	Callers *caller.Resolver
	State   state.Store
	Keeper  *history.Keeper
	Logger  *slog.Logger
	// CatchUp has the project's running commands report their changes, and see what the helper has written.
	CatchUp func(ctx context.Context, root string)
}

// Dir is where a project's history is kept.
func (s *Service) Dir(root string) string { return filepath.Join(s.State.Dir(root), "changes") }

// Open returns the history of the project at root, which is kept in dir.
func (s *Service) Open(root, dir string, worktree project.Worktree, host config.Host) *history.Store {
	return s.Keeper.Open(history.Project{
		Tree: history.Tree{Root: root, GitDir: worktree.GitDir}, Dir: dir, Limit: host.UndoSize, Retention: host.UndoRetention,
		Head: func() (commit string) {
			if repo := guard.RepoOf(root, worktree); repo.GitDir != "" {
				commit, _ = repo.Head()
			}
			return commit
		},
	})
}

// historyOf opens the history of the caller's project. If known is set, the caller's folder must be the
// root of a project that already has state.
func (s *Service) historyOf(from *api.Caller, known bool) (caller.Caller, *history.Store, error) {
	if known {
		if c, err := s.Callers.Find(from); err != nil || c.Root != from.GetDir() || !s.State.Known(c.Root) {
			return c, nil, hint.Wrap(fmt.Errorf("%s is not a project that fend knows", safetext.Path(from.GetDir())), facts.ListChangesInNewFolder)
		}
	}
	c, err := s.Callers.Locate(from)
	if err != nil {
		return c, nil, err
	}
	// Read only the user's own settings: the change to undo may be the one that broke .fend.toml.
	cfg, err := s.Callers.Config(caller.Caller{Env: c.Env})
	if err != nil {
		return c, nil, err
	}
	worktree, _ := project.FindWorktree(c.Root, s.Callers.Search(from)) // without it, .git is a file, and nothing is written below that
	return c, s.Open(c.Root, s.Dir(c.Root), worktree, cfg.Host), nil
}

// Prune deletes expired changes, which matters for projects where no command has run lately.
func (s *Service) Prune() {
	cfg, err := s.Callers.Config(caller.Caller{})
	if err != nil {
		return // the next command says what is wrong
	}
	for _, record := range s.State.List() {
		store := s.Open(record.Project, s.Dir(record.Project), project.Worktree{}, cfg.Host)
		if err := store.Expire(time.Now()); err != nil {
			s.Logger.Warn("old changes not deleted", "project", record.Project, "error", err)
		}
	}
}

const (
	// latestCommands is how many of a project's commands the overview lists as held, and as recent.
	latestCommands = 5
	// latestPath is how much of a path's end the overview shows, so that long names cannot overfill its
	// message.
	latestPath = 200
)

// Latest returns the project's latest commands that hold changes, and the latest others that can be undone.
func (s *Service) Latest(root string) (held, recent []*api.ChangeSummary) {
	for _, summary := range s.Open(root, s.Dir(root), project.Worktree{}, config.Host{}).Summaries(latestCommands) {
		changes := describeSet(summary.Header, summary.First)
		changes.Running = summary.Running
		for _, file := range changes.Files {
			file.Path, file.Reason = file.Path[max(0, len(file.Path)-latestPath):], ""
		}
		if summary.Held > 0 {
			held = append(held, &api.ChangeSummary{Changes: changes, Count: int64(summary.Held)})
		} else {
			recent = append(recent, &api.ChangeSummary{Changes: changes, Count: int64(summary.Applied)})
		}
	}
	return held, recent
}
