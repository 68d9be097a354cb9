package rpc

import (
	"context"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/helper/tools"
)

type toolsService struct {
	api.UnimplementedToolsServer
	*Backend
}

func (s toolsService) List(context.Context, *api.ListToolsRequest) (*api.ListToolsResponse, error) {
	all, err := s.Tools.List()
	response := &api.ListToolsResponse{}
	for _, tool := range all {
		response.Tools = append(response.Tools, toolMessage(tool))
	}
	return response, err
}

func (s toolsService) Remove(_ context.Context, req *api.RemoveToolRequest) (*api.Tool, error) {
	tool, err := s.Tools.Find(req.GetName())
	if err != nil {
		return nil, err
	}
	return toolMessage(tool), s.Tools.Remove(tool.Package)
}

func toolMessage(t tools.Tool) *api.Tool {
	return &api.Tool{Package: t.Package, Version: t.Version, Wanted: t.Versions, Programs: t.Programs, Shims: t.Shims}
}
