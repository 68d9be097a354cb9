// Package overview describes all projects at once, for `fend status` and the menu bar, and tells its
// watchers when that may have changed. Start with [Service.Overview] and [Notifier].
package overview

import (
	"os"
	"slices"
	"strings"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/helper/caller"
	"github.com/fend-dev/fend/helper/changes"
	"github.com/fend-dev/fend/helper/policy"
	"github.com/fend-dev/fend/helper/sandbox"
	"github.com/fend-dev/fend/helper/state"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/wire"
	"github.com/fend-dev/fend/network/ports"
	"github.com/fend-dev/fend/project"
	"github.com/fend-dev/fend/secrets"
)

// A Service gathers the state of all projects.
type Service struct {
	Paths     api.Paths
	Callers   *caller.Resolver
	State     state.Store
	Sandboxes *sandbox.Manager
	Secrets   *secrets.Store
	Ports     *ports.Forwarder
	Changes   *changes.Service
	Blocked   *policy.RecentlyBlocked
}

// Status describes the helper and its sandboxes.
func (s *Service) Status(req *api.StatusRequest) (*api.StatusResponse, error) {
	env := caller.Env(req.GetCaller())
	response := &api.StatusResponse{Pid: int32(os.Getpid()), Version: api.Version}
	for _, status := range s.Sandboxes.List() {
		cfg, _ := s.Callers.Config(caller.In(status.Project, env))
		response.Sandboxes = append(response.Sandboxes, s.sandboxMessage(status, cfg))
	}
	return response, nil
}

// Overview describes every project, with the settings that a caller with env would get.
func (s *Service) Overview(env environ.Env) *api.Overview {
	all := s.Sandboxes.List()
	for _, record := range s.State.List() {
		if !slices.ContainsFunc(all, func(status sandbox.Status) bool { return status.Project == record.Project }) {
			all = append(all, sandbox.Status{Record: record, State: "stopped"})
		}
	}
	slices.SortFunc(all, func(a, b sandbox.Status) int { return strings.Compare(a.Project, b.Project) })
	stored, _ := s.Secrets.List() // `fend secret list` says why it cannot be read
	registry := s.Callers.DefaultRegistry()

	overview := &api.Overview{Version: api.Version}
	for _, status := range all {
		root := status.Project
		gone := status.State == "stopped" && project.IsGone(root)
		// Scratch workspaces are kept in the helper's own folder.
		if gone || project.Controls(s.Paths.Home, root) {
			continue
		}
		cfg, err := s.Callers.Config(caller.In(root, env))
		entry := &api.Project{Sandbox: s.sandboxMessage(status, cfg)}
		if err != nil {
			entry.Problem = wire.Notice(facts.Problem{Err: err})
		} else {
			entry.Blocked, entry.Secrets = s.Blocked.StillBlocked(root, cfg, registry), s.projectSecrets(root, cfg, stored)
		}
		entry.Held, entry.Recent = s.Changes.Latest(root)
		overview.Projects = append(overview.Projects, entry)
	}
	return overview
}

// sandboxMessage converts a status for the API. cfg is nil if the project's settings cannot be read.
func (s *Service) sandboxMessage(status sandbox.Status, cfg *config.Config) *api.Sandbox {
	message := &api.Sandbox{
		Project: wire.Text(status.Project), State: status.State, Driver: status.Driver, Accelerated: status.Accelerated,
		Pid: int32(status.PID), Commands: int32(status.Commands), Ports: s.Ports.Ports(status.Project),
	}
	if cfg != nil {
		message.Network = cfg.Network.Mode.String()
	}
	return message
}

func (s *Service) projectSecrets(root string, cfg *config.Config, stored []secrets.Secret) (list []*api.ProjectSecret) {
	for _, secret := range stored {
		// Grants that cannot be read approve nothing.
		if approved, _ := s.Secrets.Granted(s.State.Dir(root), secret); approved || slices.Contains(cfg.Secrets, secret.Name) {
			list = append(list, &api.ProjectSecret{Name: secret.Name, Hosts: secret.Hosts, Approved: approved})
		}
	}
	return list
}
