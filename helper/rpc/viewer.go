package rpc

import (
	"cmp"
	"context"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/ui"
)

type viewerService struct {
	api.UnimplementedViewerServer
	*Backend
}

func (s viewerService) OpenViewer(ctx context.Context, req *api.OpenViewerRequest) (*api.OpenViewerResponse, error) {
	c, _ := s.Callers.Locate(req.GetCaller()) // with no project, it shows them all
	if !s.State.Known(c.Root) {
		c.Root = ""
	}
	page, err := s.Viewer.Page(ctx)
	if err != nil {
		return nil, err
	}
	start := ui.Start{Project: cmp.Or(req.GetProject(), c.Root), View: req.GetView(), ChangesID: req.GetChangesId()}
	lasting, once, err := page.Links(start, req.GetCaller().GetEnviron())
	if err != nil {
		return nil, err
	}
	return &api.OpenViewerResponse{Url: lasting, LaunchUrl: once}, nil
}

func (s viewerService) ListCalls(ctx context.Context, req *api.ListCallsRequest) (*api.ListCallsResponse, error) {
	return s.Activity.ListCalls(ctx, req)
}

func (s viewerService) SumCalls(ctx context.Context, req *api.SumCallsRequest) (*api.SumCallsResponse, error) {
	return s.Activity.SumCalls(ctx, req)
}

func (s viewerService) ListCommands(ctx context.Context, req *api.ListCommandsRequest) (*api.ListCommandsResponse, error) {
	return s.Activity.ListCommands(ctx, req)
}

func (s viewerService) ExportCalls(req *api.ExportCallsRequest, stream api.Viewer_ExportCallsServer) error {
	return s.Activity.ExportCalls(stream.Context(), req, stream.Send)
}

// WatchCalls also sends when a rule changes, since each listed call says what the rules make of it.
func (s viewerService) WatchCalls(_ *api.WatchCallsRequest, stream api.Viewer_WatchCallsServer) error {
	logged, stop := s.Calls.Watch()
	defer stop()
	return s.watch(stream.Context(), logged, func() error { return stream.Send(&api.WatchCallsResponse{}) })
}
