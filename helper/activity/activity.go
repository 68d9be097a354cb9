// Package activity serves `fend log` and the viewer's queries: the calls and the commands in the log,
// their sums, and what each command changed. Start with [Service].
package activity

import (
	"context"
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/files/history"
	"github.com/fend-dev/fend/helper/caller"
	"github.com/fend-dev/fend/helper/changes"
	"github.com/fend-dev/fend/helper/policy"
	"github.com/fend-dev/fend/helper/state"
	"github.com/fend-dev/fend/network/calllog"
	"github.com/fend-dev/fend/project"
)

// A Service answers questions about the past.
type Service struct {
	Callers *caller.Resolver
	State   state.Store
	Calls   *calllog.Log
	Policy  *policy.Service
	Changes *changes.Service
	// Started is when the helper started.
	Started time.Time
}

// ListCommands returns a page of commands, with their changes and hosts.
func (s *Service) ListCommands(ctx context.Context, req *api.ListCommandsRequest) (*api.ListCommandsResponse, error) {
	source := Source{Log: s.Calls, Changes: map[string][]history.Summary{}, Started: s.Started}
	for _, record := range s.State.List() {
		if root := record.Project; req.GetProject() == "" || req.GetProject() == root {
			source.Changes[root] = s.Changes.Open(root, s.Changes.Dir(root), project.Worktree{}, config.Host{}).AllSummaries()
		}
	}
	return source.List(ctx, req)
}
