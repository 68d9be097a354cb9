package helper

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/helper/config"
	"github.com/fend-dev/fend/helper/project"
	"github.com/fend-dev/fend/helper/sandbox"
	"github.com/fend-dev/fend/helper/secrets"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/hint"
)

// overviewPace bounds the work that a guest can cause with a flood of blocked calls.
const overviewPace = 100 * time.Millisecond

const (
	// overviewCommands is how many of a project's commands the overview lists as held, and as recent.
	overviewCommands = 5
	// overviewPath is how much of a path's end it has, so that long names cannot overfill the message.
	overviewPath = 200
)

// Watch does not pass the version gate: a client that stays open must not keep
// an old helper from retiring.
func (s *server) Watch(req *api.WatchRequest, stream api.Projects_WatchServer) error {
	ctx, cancel := s.untilStopping(stream.Context())
	defer cancel()
	env := environ.Parse(toStrings(req.GetCaller().GetEnviron()))
	var sent *api.Overview
	for ctx.Err() == nil {
		changed := s.news.next()
		if now := s.overview(env); !proto.Equal(now, sent) {
			if err := stream.Send(now); err != nil {
				return err
			}
			sent = now
		}
		time.Sleep(overviewPace)
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// untilStopping is for the calls that have no end of their own, which would
// hold up the helper's.
func (s *server) untilStopping(call context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(call)
	detach := context.AfterFunc(s.life, func() { cancel(errStopping) })
	return ctx, func() {
		detach()
		cancel(nil)
	}
}

func (s *server) overview(env environ.Env) *api.Overview {
	all := s.sandboxes.List()
	for _, record := range s.state.List() {
		if !slices.ContainsFunc(all, func(status sandbox.Status) bool { return status.Project == record.Project }) {
			all = append(all, sandbox.Status{Record: record, State: "stopped"})
		}
	}
	slices.SortFunc(all, func(a, b sandbox.Status) int { return strings.Compare(a.Project, b.Project) })
	stored, _ := s.secrets.List() // `fend secret list` says why it cannot be read
	registry := s.defaultRegistry()

	overview := &api.Overview{Version: api.Version}
	for _, status := range all {
		root := status.Project
		_, err := os.Stat(root)
		gone := status.State == "stopped" && errors.Is(err, fs.ErrNotExist)
		// Scratch workspaces are kept in the helper's own folder.
		if gone || project.Controls(s.paths.Home, root) {
			continue
		}
		cfg, err := s.loadConfig(caller{Project: project.Project{Root: root}, env: env})
		entry := &api.Project{Sandbox: s.sandboxMessage(status, cfg)}
		if err != nil {
			entry.Problem = &api.Notice{Text: validText(err.Error()), Hint: validText(hint.Of(err))}
		} else {
			entry.Blocked, entry.Secrets = s.blocked.under(root, cfg, registry), s.projectSecrets(root, cfg, stored)
		}
		entry.Held, entry.Recent = s.latestChanges(root)
		overview.Projects = append(overview.Projects, entry)
	}
	return overview
}

func (s *server) latestChanges(root string) (held, recent []*api.ChangeSummary) {
	for _, summary := range s.openHistory(root, s.historyDir(root), project.Worktree{}, config.Host{}).Summaries(overviewCommands) {
		changes := describeSet(summary.Header, summary.First)
		changes.Running = summary.Running
		for _, file := range changes.Files {
			file.Path, file.Reason = file.Path[max(0, len(file.Path)-overviewPath):], ""
		}
		if summary.Held > 0 {
			held = append(held, &api.ChangeSummary{Changes: changes, Count: int64(summary.Held)})
		} else {
			recent = append(recent, &api.ChangeSummary{Changes: changes, Count: int64(summary.Applied)})
		}
	}
	return held, recent
}

func (s *server) projectSecrets(root string, cfg *config.Config, stored []secrets.Secret) (list []*api.ProjectSecret) {
	for _, secret := range stored {
		// Grants that cannot be read approve nothing.
		if approved, _ := s.secrets.Granted(s.state.Dir(root), secret); approved || slices.Contains(cfg.Secrets, secret.Name) {
			list = append(list, &api.ProjectSecret{Name: secret.Name, Hosts: secret.Hosts, Approved: approved})
		}
	}
	return list
}

func (s *server) Pause(ctx context.Context, req *api.PauseRequest) (*api.PauseResponse, error) {
	c, err := s.locate(req.GetCaller())
	if err != nil {
		return nil, err
	}
	if err := s.sandboxes.Pause(ctx, c.Root); err != nil {
		return nil, err
	}
	for _, cmd := range s.running.of(c.Root) {
		// Its client may not be reading. This ends with that client's call.
		go cmd.client.notify(&api.Notice{Text: "the sandbox is paused", Hint: "resume it from the menu bar, or by running any command in the project"})
	}
	return &api.PauseResponse{}, nil
}

func (s *server) Resume(ctx context.Context, req *api.ResumeRequest) (*api.ResumeResponse, error) {
	c, err := s.locate(req.GetCaller())
	if err != nil {
		return nil, err
	}
	return &api.ResumeResponse{}, s.sandboxes.Resume(ctx, c.Root)
}
