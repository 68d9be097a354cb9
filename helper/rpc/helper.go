package rpc

import (
	"context"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/config/starter"
	"github.com/fend-dev/fend/internal/panics"
)

type helperService struct {
	api.UnimplementedHelperServer
	*Backend
}

func (s helperService) Run(stream api.Helper_RunServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	exit, err := s.Commands.Run(stream, first.GetStart())
	if err != nil {
		return err
	}
	// The exit status goes last, so that the client's next call finds this command gone.
	return stream.Send(&api.RunResponse{Response: &api.RunResponse_Output{Output: &api.Output{Output: &api.Output_Exit{Exit: exit}}}})
}

func (s helperService) MoveLeftovers(_ context.Context, req *api.MoveLeftoversRequest) (*api.MoveLeftoversResponse, error) {
	return s.Commands.MoveLeftovers(req)
}

func (s helperService) Setup(req *api.SetupRequest, stream api.Helper_SetupServer) error {
	return s.Backend.Doctor.Setup(stream.Context(), req, stream.Send)
}

func (s helperService) Doctor(ctx context.Context, req *api.DoctorRequest) (*api.DoctorResponse, error) {
	return s.Backend.Doctor.Doctor(ctx, req)
}

func (s helperService) Status(_ context.Context, req *api.StatusRequest) (*api.StatusResponse, error) {
	return s.Overview.Status(req)
}

func (s helperService) Stop(_ context.Context, req *api.StopRequest) (*api.StopResponse, error) {
	moved := s.Callers.StopMoved(req.GetCaller())
	stopped, err := s.Callers.EachProject(req.GetCaller(), req.GetAll(), func(root string) (bool, error) {
		return s.Sandboxes.Stop(root), nil
	})
	return &api.StopResponse{Projects: append(moved, stopped...)}, err
}

func (s helperService) Clean(_ context.Context, req *api.CleanRequest) (*api.CleanResponse, error) {
	s.Callers.StopMoved(req.GetCaller())
	cleaned, err := s.Callers.EachProject(req.GetCaller(), req.GetAll(), func(root string) (bool, error) {
		s.Blocked.Forget(root)
		return s.Sandboxes.Clean(root)
	})
	return &api.CleanResponse{Projects: cleaned}, err
}

func (s helperService) Shutdown(context.Context, *api.ShutdownRequest) (*api.ShutdownResponse, error) {
	s.Quit()
	return &api.ShutdownResponse{}, nil
}

func (s helperService) Init(_ context.Context, req *api.InitRequest) (*api.InitResponse, error) {
	panics.Simulate("call", req.GetCaller().GetDir())
	c, err := s.Callers.Locate(req.GetCaller())
	if err != nil {
		return nil, err
	}
	path, err := starter.Write(c.Root)
	return &api.InitResponse{Path: path}, err
}

func (s helperService) Audit(ctx context.Context, req *api.AuditRequest) (*api.AuditResponse, error) {
	return s.Audits.Audit(ctx, req)
}

func (s helperService) Fix(stream api.Helper_FixServer) error { return s.Audits.Fix(stream) }

func (s helperService) GetPolicy(_ context.Context, req *api.GetPolicyRequest) (*api.Policy, error) {
	return s.Policy.Get(req)
}

func (s helperService) UpdatePolicy(_ context.Context, req *api.UpdatePolicyRequest) (*api.Policy, error) {
	return s.Policy.Update(req)
}

func (s helperService) Explain(_ context.Context, req *api.ExplainRequest) (*api.ExplainResponse, error) {
	return s.Policy.Explain(req)
}

func (s helperService) Suggest(_ context.Context, req *api.SuggestRequest) (*api.SuggestResponse, error) {
	return s.Policy.Suggest(req)
}

func (s helperService) Trust(_ context.Context, req *api.TrustRequest) (*api.TrustResponse, error) {
	return s.Policy.Trust(req)
}

func (s helperService) Log(req *api.LogRequest, stream api.Helper_LogServer) error {
	return s.Activity.Log(stream.Context(), req, stream.Send)
}
