package helper

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/files/history"
	"github.com/fend-dev/fend/helper/activity"
	"github.com/fend-dev/fend/helper/project"
	"github.com/fend-dev/fend/internal/hint"
)

const (
	// filesPerMessage keeps a message of the longest paths within its bound.
	filesPerMessage = 1000
	// maxResultFiles is how many files a result names.
	maxResultFiles = 50
)

// changesService serves held changes and undo.
type changesService struct {
	api.UnimplementedChangesServer
	*server
}

// A changesCall is a request with its project's history.
type changesCall struct {
	*history.Store
	which history.Selection
}

func (s changesService) begin(ctx context.Context, req *api.ChangesRequest) (*changesCall, error) {
	c, store, err := s.historyOf(req.GetCaller(), req.GetDigest() != "")
	if err != nil {
		return nil, err
	}
	call := &changesCall{store, history.Selection{ID: req.GetId(), DryRun: req.GetDryRun(), Digest: req.GetDigest()}}
	for _, n := range req.GetEntries() {
		call.which.Entries = append(call.which.Entries, int(n))
	}
	for _, typed := range toStrings(req.GetPaths()) {
		rel, inside := filepath.Join(c.Subdir, typed), true
		if filepath.IsAbs(typed) {
			rel, inside = project.Relative(c.Root, typed)
		}
		if !inside || !filepath.IsLocal(rel) {
			return nil, hint.Wrap(fmt.Errorf("%s is outside the project", shownPath(typed)), "name a path as `fend changes` does, from the current folder")
		}
		call.which.Paths = append(call.which.Paths, history.Name(filepath.ToSlash(rel)))
	}
	s.catchUp(ctx, c.Root)
	return call, nil
}

// historyOf opens the history of the caller's project. With known, the caller's folder must be the root of a known one.
func (s changesService) historyOf(from *api.Caller, known bool) (caller, *history.Store, error) {
	if known {
		if c, err := s.findProject(from); err != nil || c.Root != from.GetDir() || !s.state.Known(c.Root) {
			return c, nil, hint.Wrap(fmt.Errorf("%s is not a project that fend knows", shownPath(from.GetDir())), "if it has moved, run `fend changes` in its new folder")
		}
	}
	c, err := s.locate(from)
	if err != nil {
		return c, nil, err
	}
	// The user's own settings are enough, and a broken .fend.toml may be just what is to be undone.
	cfg, err := s.loadConfig(caller{env: c.env})
	if err != nil {
		return c, nil, err
	}
	worktree, _ := project.FindWorktree(c.Root, s.search(from)) // without it, .git is a file, and nothing is written below that
	return c, s.openHistory(c.Root, s.historyDir(c.Root), worktree, cfg.Host), nil
}

func (s changesService) Review(_ context.Context, req *api.ReviewRequest) (*api.ReviewResponse, error) {
	_, store, err := s.historyOf(req.GetCaller(), true)
	if err != nil {
		return nil, err
	}
	return activity.Review(store, req)
}

func (s changesService) catchUp(ctx context.Context, root string) {
	for _, cmd := range s.running.of(root) {
		cmd.catchUp(ctx)
	}
}

func (s changesService) List(req *api.ChangesRequest, stream api.Changes_ListServer) error {
	call, err := s.begin(stream.Context(), req)
	if err != nil {
		return err
	}
	return call.List(func(set *history.Set) error {
		// A path that was changed twice is listed once.
		entries := slices.CompactFunc(set.Entries, func(a, b history.Entry) bool { return a.Path == b.Path && a.State == b.State })
		for part := range slices.Chunk(entries, filesPerMessage) {
			message := describeSet(set.Header, part)
			message.Running = set.Running
			if err := stream.Send(message); err != nil {
				return err
			}
		}
		return nil
	})
}

func describeSet(h history.Header, entries []history.Entry) *api.ChangeSet {
	return &api.ChangeSet{Id: h.ID, Time: h.Time.UnixNano(), Command: h.Command, Incomplete: h.Incomplete, Files: describeFiles(entries)}
}

func describeFiles(entries []history.Entry) (files []*api.ChangedFile) {
	for _, e := range entries {
		files = append(files, &api.ChangedFile{Path: []byte(e.Path), Change: e.Change(), State: string(e.State), Reason: validText(e.Reason), Folder: e.IsFolder()})
	}
	return files
}

func describeResult(result history.Result) *api.ChangesResult {
	done := slices.Clone(result.Done[:min(len(result.Done), maxResultFiles)])
	for i := range done {
		done[i].Reason = "" // why it was held is past
	}
	return &api.ChangesResult{
		Done: describeSet(result.Header, done), DoneCount: int64(len(result.Done)), UndoId: result.UndoID,
		Skipped: describeFiles(result.Skipped[:min(len(result.Skipped), maxResultFiles)]), SkippedCount: int64(len(result.Skipped)),
	}
}

func (s changesService) Diff(req *api.ChangesRequest, stream api.Changes_DiffServer) error {
	call, err := s.begin(stream.Context(), req)
	if err != nil {
		return err
	}
	set, err := call.Show(req.GetId())
	if err != nil {
		return call.explain(err, "changed files")
	}
	set.Entries = slices.DeleteFunc(set.Entries, func(e history.Entry) bool {
		return !call.which.Has(e.Path) || req.GetHeldOnly() && e.State != history.Held
	})
	if len(set.Entries) == 0 {
		return call.explain(history.ErrNone, "changed files")
	}
	return set.Diff(func(text string) error {
		for rest := text; rest != ""; {
			end := len(rest)
			if end > api.ChunkSize {
				end = api.ChunkSize + strings.IndexByte(rest[api.ChunkSize:], '\n') + 1
			}
			if err := stream.Send(&api.DiffText{Text: rest[:end]}); err != nil {
				return err
			}
			rest = rest[end:]
		}
		return nil
	})
}

// explain words the lack of anything to act on.
func (c *changesCall) explain(err error, what string) error {
	if !errors.Is(err, history.ErrNone) {
		return err
	}
	text := "no recent command has " + what
	if c.which.ID != "" {
		text = fmt.Sprintf("the command %s has no %s", shownPath(c.which.ID), what)
	}
	if len(c.which.Paths) > 0 {
		text += " at those paths"
	}
	return hint.Wrap(errors.New(text), "`fend changes` lists this project's")
}

func (s changesService) Apply(ctx context.Context, req *api.ChangesRequest) (*api.ChangesResult, error) {
	return s.settle(ctx, req, (*history.Store).Apply)
}

func (s changesService) Discard(ctx context.Context, req *api.ChangesRequest) (*api.ChangesResult, error) {
	return s.settle(ctx, req, (*history.Store).Discard)
}

func (s changesService) settle(ctx context.Context, req *api.ChangesRequest, act func(*history.Store, history.Selection) (history.Result, error)) (*api.ChangesResult, error) {
	call, err := s.begin(ctx, req)
	if err != nil {
		return nil, err
	}
	result, err := act(call.Store, call.which)
	if err != nil {
		return nil, call.explain(err, "held changes")
	}
	s.catchUp(ctx, call.Root)
	return describeResult(result), nil
}

func (s changesService) Undo(ctx context.Context, req *api.ChangesRequest) (*api.ChangesResult, error) {
	call, err := s.begin(ctx, req)
	if err != nil {
		return nil, err
	}
	result, moved, err := call.Undo(call.which, req.GetForce())
	if err != nil {
		return nil, call.explain(err, "changes to undo")
	}
	s.catchUp(ctx, call.Root)
	response := describeResult(result)
	response.HeadMoved = moved
	return response, nil
}

// pruneHistories is for the projects that no command has changed lately.
func (s *server) pruneHistories() {
	cfg, err := s.loadConfig(caller{})
	if err != nil {
		return // the next command says what is wrong
	}
	for _, record := range s.state.List() {
		store := s.openHistory(record.Project, s.historyDir(record.Project), project.Worktree{}, cfg.Host)
		if err := store.Expire(time.Now()); err != nil {
			s.logger.Warn("old changes not deleted", "project", record.Project, "error", err)
		}
	}
}
