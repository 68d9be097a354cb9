package rpc

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/helper/caller"
	"github.com/fend-dev/fend/internal/facts"
)

type projectsService struct {
	api.UnimplementedProjectsServer
	*Backend
}

func (s projectsService) Watch(req *api.WatchRequest, stream api.Projects_WatchServer) error {
	env := caller.Env(req.GetCaller())
	var sent *api.Overview
	return s.watch(stream.Context(), nil, func() error {
		now := s.Overview.Overview(env)
		if proto.Equal(now, sent) {
			return nil
		}
		sent = now
		return stream.Send(now)
	})
}

func (s projectsService) Pause(ctx context.Context, req *api.PauseRequest) (*api.PauseResponse, error) {
	c, err := s.Callers.Locate(req.GetCaller())
	if err != nil {
		return nil, err
	}
	if err := s.Sandboxes.Pause(ctx, c.Root); err != nil {
		return nil, err
	}
	s.Commands.Notify(c.Root, facts.Paused{})
	return &api.PauseResponse{}, nil
}

func (s projectsService) Resume(ctx context.Context, req *api.ResumeRequest) (*api.ResumeResponse, error) {
	c, err := s.Callers.Locate(req.GetCaller())
	if err != nil {
		return nil, err
	}
	return &api.ResumeResponse{}, s.Sandboxes.Resume(ctx, c.Root)
}
