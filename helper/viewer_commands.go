package helper

import (
	"context"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/files/history"
	"github.com/fend-dev/fend/helper/activity"
	"github.com/fend-dev/fend/helper/config"
	"github.com/fend-dev/fend/helper/project"
	"github.com/fend-dev/fend/network/calllog"
)

func (v *viewerService) ListCommands(ctx context.Context, req *api.ListCommandsRequest) (*api.ListCommandsResponse, error) {
	source := activity.Source{Log: v.calls, Changes: map[string][]history.Summary{}, Started: v.started}
	for _, record := range v.state.List() {
		if root := record.Project; req.GetProject() == "" || req.GetProject() == root {
			source.Changes[root] = v.openHistory(root, v.historyDir(root), project.Worktree{}, config.Host{}).AllSummaries()
		}
	}
	return source.List(ctx, req)
}

func (s *server) recordCommand(row calllog.Command) {
	s.calls.RecordCommand(row)
	s.news.announce()
}
