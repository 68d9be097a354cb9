package doctor

import (
	"context"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/helper/caller"
	"github.com/fend-dev/fend/helper/sandbox"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/wire"
	"github.com/fend-dev/fend/vmm/cache"
)

// Setup downloads and builds all that a sandbox needs, and repairs what is damaged.
func (s *Service) Setup(ctx context.Context, req *api.SetupRequest, send func(*api.SetupResponse) error) error {
	c, err := s.Callers.LocateIfAny(req.GetCaller())
	if err != nil {
		return err
	}
	report := func(p cache.Progress) {
		response := &api.SetupResponse{Response: &api.SetupResponse_Progress{Progress: &api.Progress{Step: p.Step.String(), Done: p.Done, Total: p.Total}}}
		if p.Notice != nil {
			response.Response = &api.SetupResponse_Notice{Notice: wire.Notice(p.Notice)}
		}
		_ = send(response) // a failure ends the call's context
	}
	wanted, err := s.Callers.SandboxRequest(c, req.GetIsolation(), report)
	if err != nil {
		return err
	}
	if err := caller.ReadNeeds(&wanted, c, nil); err != nil {
		return err
	}
	repaired, lost, err := s.Tools.Repair(ctx, report)
	if err != nil {
		return err
	}
	versions, err := s.Sandboxes.Setup(ctx, wanted, sandbox.SetupOptions{Update: req.GetUpdate(), Restart: repaired})
	if err != nil {
		return err
	}
	cache.Notify(report, facts.Ready{Versions: versions})
	if len(lost) == 0 {
		return nil
	}
	return send(&api.SetupResponse{LostTools: lost})
}
