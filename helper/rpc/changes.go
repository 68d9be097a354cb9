package rpc

import (
	"context"

	"github.com/fend-dev/fend/api"
)

type changesService struct {
	api.UnimplementedChangesServer
	*Backend
}

func (s changesService) List(req *api.ChangesRequest, stream api.Changes_ListServer) error {
	return s.Changes.List(stream.Context(), req, stream.Send)
}

func (s changesService) Diff(req *api.ChangesRequest, stream api.Changes_DiffServer) error {
	return s.Changes.Diff(stream.Context(), req, stream.Send)
}

func (s changesService) Review(_ context.Context, req *api.ReviewRequest) (*api.ReviewResponse, error) {
	return s.Changes.Review(req)
}

func (s changesService) Apply(ctx context.Context, req *api.ChangesRequest) (*api.ChangesResult, error) {
	return s.Changes.Apply(ctx, req)
}

func (s changesService) Discard(ctx context.Context, req *api.ChangesRequest) (*api.ChangesResult, error) {
	return s.Changes.Discard(ctx, req)
}

func (s changesService) Undo(ctx context.Context, req *api.ChangesRequest) (*api.ChangesResult, error) {
	return s.Changes.Undo(ctx, req)
}
