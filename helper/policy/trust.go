package policy

import (
	"errors"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
)

// Trust lists what the project's files would widen, and approves that list if the request has its digest.
func (s *Service) Trust(req *api.TrustRequest) (*api.TrustResponse, error) {
	c, cfg, err := s.Callers.ProjectConfig(req.GetCaller())
	if err != nil {
		return nil, err
	}
	pending := cfg.Pending(s.Callers.DefaultRegistry())
	response := &api.TrustResponse{Project: c.Root, Digest: config.Digest(pending)}
	for _, w := range pending {
		response.Widenings = append(response.Widenings, &api.Widening{File: w.File, Key: w.Key, Value: w.Value, Effect: w.Effect})
	}
	if req.GetApprove() == "" {
		return response, nil
	}
	if req.GetApprove() != response.GetDigest() {
		return nil, hint.Wrap(errors.New("the project's files changed while you were reading, so nothing was approved"), facts.TrustAgain)
	}
	if _, err := s.State.Update(c.Root, nil); err != nil {
		return nil, err
	}
	if err := config.Trust(s.State.Dir(c.Root), pending); err != nil {
		return nil, err
	}
	s.Changed(c.Root)
	return response, nil
}
