package helper

import (
	"context"
	"errors"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/helper/config"
	"github.com/fend-dev/fend/internal/hint"
)

func (s *server) Trust(_ context.Context, req *api.TrustRequest) (*api.TrustResponse, error) {
	leave, err := s.gate.enter(req.GetCaller().GetVersion())
	if err != nil {
		return nil, err
	}
	defer leave()
	c, cfg, err := s.projectConfig(req.GetCaller())
	if err != nil {
		return nil, err
	}
	pending := cfg.Pending(s.defaultRegistry())
	response := &api.TrustResponse{Project: c.Root, Digest: config.Digest(pending)}
	for _, w := range pending {
		response.Widenings = append(response.Widenings, &api.Widening{File: w.File, Key: w.Key, Value: w.Value, Effect: w.Effect})
	}
	if req.GetApprove() == "" {
		return response, nil
	}
	if req.GetApprove() != response.GetDigest() {
		return nil, hint.Wrap(errors.New("the project's files changed while you were reading, so nothing was approved"), "run `fend trust` again")
	}
	if _, err := s.state.Update(c.Root, nil); err != nil {
		return nil, err
	}
	if err := config.Trust(s.state.Dir(c.Root), pending); err != nil {
		return nil, err
	}
	s.policyChanged(c.Root)
	return response, nil
}
