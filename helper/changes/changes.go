package changes

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/files/history"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/internal/wire"
	"github.com/fend-dev/fend/project"
)

const (
	// filesPerMessage keeps a message of the longest paths within its bound.
	filesPerMessage = 1000
	// maxResultFiles is how many files a result names.
	maxResultFiles = 50
)

// A selection is a request with its project's history.
type selection struct {
	*history.Store
	which history.Selection
}

func (s *Service) begin(ctx context.Context, req *api.ChangesRequest) (*selection, error) {
	c, store, err := s.historyOf(req.GetCaller(), req.GetDigest() != "")
	if err != nil {
		return nil, err
	}
	call := &selection{store, history.Selection{ID: req.GetId(), DryRun: req.GetDryRun(), Digest: req.GetDigest()}}
	for _, n := range req.GetEntries() {
		call.which.Entries = append(call.which.Entries, int(n))
	}
	for _, typed := range wire.Strings(req.GetPaths()) {
		rel, inside := filepath.Join(c.Subdir, typed), true
		if filepath.IsAbs(typed) {
			rel, inside = project.Relative(c.Root, typed)
		}
		if !inside || !filepath.IsLocal(rel) {
			return nil, hint.Wrap(fmt.Errorf("%s is outside the project", safetext.Path(typed)), facts.NamePathAsListed)
		}
		call.which.Paths = append(call.which.Paths, history.Name(filepath.ToSlash(rel)))
	}
	s.CatchUp(ctx, c.Root)
	return call, nil
}

// Review returns a page of one command's changes, with the digest that binds an apply or an undo to them.
func (s *Service) Review(req *api.ReviewRequest) (*api.ReviewResponse, error) {
	_, store, err := s.historyOf(req.GetCaller(), true)
	if err != nil {
		return nil, err
	}
	return review(store, req)
}

// List sends the commands that changed files, newest first.
func (s *Service) List(ctx context.Context, req *api.ChangesRequest, send func(*api.ChangeSet) error) error {
	call, err := s.begin(ctx, req)
	if err != nil {
		return err
	}
	return call.List(func(set *history.Set) error {
		// A path that was changed twice is listed once.
		entries := slices.CompactFunc(set.Entries, func(a, b history.Entry) bool { return a.Path == b.Path && a.State == b.State })
		if len(entries) == 0 {
			return send(describeSet(set.Header, nil)) // it has changed only git's history
		}
		for part := range slices.Chunk(entries, filesPerMessage) {
			message := describeSet(set.Header, part)
			message.Running = set.Running
			if err := send(message); err != nil {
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
		files = append(files, &api.ChangedFile{Path: []byte(e.Path), Change: e.Change(), State: string(e.State), Reason: wire.Text(e.Reason), Folder: e.IsFolder()})
	}
	return files
}

func describeResult(result history.Result) *api.ChangesResult {
	done := slices.Clone(result.Done[:min(len(result.Done), maxResultFiles)])
	for i := range done {
		done[i].Reason = "" // the reason why it was held no longer matters
	}
	return &api.ChangesResult{
		Done: describeSet(result.Header, done), DoneCount: int64(len(result.Done)), UndoId: result.UndoID,
		Skipped: describeFiles(result.Skipped[:min(len(result.Skipped), maxResultFiles)]), SkippedCount: int64(len(result.Skipped)),
	}
}

// Diff sends one command's changes as text that is safe to show.
func (s *Service) Diff(ctx context.Context, req *api.ChangesRequest, send func(*api.DiffText) error) error {
	call, err := s.begin(ctx, req)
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
			if err := send(&api.DiffText{Text: rest[:end]}); err != nil {
				return err
			}
			rest = rest[end:]
		}
		return nil
	})
}

// explain turns [history.ErrNone] into a message that says what was not found.
func (c *selection) explain(err error, what string) error {
	if !errors.Is(err, history.ErrNone) {
		return err
	}
	text := "no recent command has " + what
	if c.which.ID != "" {
		text = fmt.Sprintf("the command %s has no %s", safetext.Path(c.which.ID), what)
	}
	if len(c.which.Paths) > 0 {
		text += " at those paths"
	}
	return hint.Wrap(errors.New(text), facts.ListProjectChanges)
}

// Apply writes held changes to the project.
func (s *Service) Apply(ctx context.Context, req *api.ChangesRequest) (*api.ChangesResult, error) {
	return s.actOnHeld(ctx, req, (*history.Store).Apply)
}

// Discard drops held changes.
func (s *Service) Discard(ctx context.Context, req *api.ChangesRequest) (*api.ChangesResult, error) {
	return s.actOnHeld(ctx, req, (*history.Store).Discard)
}

func (s *Service) actOnHeld(ctx context.Context, req *api.ChangesRequest, act func(*history.Store, history.Selection) (history.Result, error)) (*api.ChangesResult, error) {
	call, err := s.begin(ctx, req)
	if err != nil {
		return nil, err
	}
	result, err := act(call.Store, call.which)
	if err != nil {
		return nil, call.explain(err, "held changes")
	}
	s.CatchUp(ctx, call.Root)
	return describeResult(result), nil
}

// Undo puts back what a command changed.
func (s *Service) Undo(ctx context.Context, req *api.ChangesRequest) (*api.ChangesResult, error) {
	call, err := s.begin(ctx, req)
	if err != nil {
		return nil, err
	}
	result, moved, err := call.Undo(call.which, req.GetForce())
	if err != nil {
		return nil, call.explain(err, "changes to undo")
	}
	s.CatchUp(ctx, call.Root)
	response := describeResult(result)
	response.HeadMoved = moved
	return response, nil
}
