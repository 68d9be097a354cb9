package helper

import (
	"context"
	"errors"
	"os"
	"sync"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/helper/config"
	"github.com/fend-dev/fend/helper/project"
	"github.com/fend-dev/fend/helper/sandbox"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/panics"
	"github.com/fend-dev/fend/vmm/cache"
)

func (s *server) Setup(req *api.SetupRequest, stream api.Helper_SetupServer) error {
	leave, err := s.gate.enter(req.GetCaller().GetVersion())
	if err != nil {
		return err
	}
	defer leave()
	c, err := s.locateAnywhere(req.GetCaller())
	if err != nil {
		return err
	}
	report := func(p cache.Progress) {
		progress, notice := splitProgress(p)
		response := &api.SetupResponse{Response: &api.SetupResponse_Progress{Progress: progress}}
		if notice != nil {
			response.Response = &api.SetupResponse_Notice{Notice: notice}
		}
		_ = stream.Send(response) // a failure ends the call's context
	}
	wanted, err := s.sandboxRequest(c, req.GetIsolation(), report)
	if err != nil {
		return err
	}
	if err := readNeeds(&wanted, c, nil); err != nil {
		return err
	}
	mended, lost, err := s.tools.Mend(stream.Context(), report)
	if err != nil {
		return err
	}
	versions, err := s.sandboxes.Setup(stream.Context(), wanted, sandbox.SetupOptions{Update: req.GetUpdate(), Restart: mended})
	if err != nil {
		return err
	}
	cache.Notify(report, "ready, with "+versions)
	if len(lost) == 0 {
		return nil
	}
	return stream.Send(&api.SetupResponse{LostTools: lost})
}

func (s *server) Status(_ context.Context, req *api.StatusRequest) (*api.StatusResponse, error) {
	env := environ.Parse(toStrings(req.GetCaller().GetEnviron()))
	response := &api.StatusResponse{Pid: int32(os.Getpid()), Version: api.Version}
	for _, status := range s.sandboxes.List() {
		cfg, _ := s.loadConfig(caller{Project: project.Project{Root: status.Project}, env: env})
		response.Sandboxes = append(response.Sandboxes, s.sandboxMessage(status, cfg))
	}
	return response, nil
}

// sandboxMessage takes a nil cfg where the project's settings cannot be read.
func (s *server) sandboxMessage(status sandbox.Status, cfg *config.Config) *api.Sandbox {
	message := &api.Sandbox{
		Project: validText(status.Project), State: status.State, Driver: status.Driver, Accelerated: status.Accelerated,
		Pid: int32(status.PID), Commands: int32(status.Commands), Ports: s.ports.Ports(status.Project),
	}
	if cfg != nil {
		message.Network = cfg.Network.Mode.String()
	}
	return message
}

// eachProject calls act for the caller's project or for all, side by side, and
// returns those for which it did something.
func (s *server) eachProject(from *api.Caller, all bool, act func(root string) (bool, error)) ([]string, error) {
	var roots []string
	if all {
		roots = s.sandboxes.Projects()
	} else if c, err := s.locate(from); errors.Is(err, project.ErrNone) {
		return nil, hint.Wrap(err, "go into a project, or add --all")
	} else if err != nil {
		return nil, err
	} else {
		roots = []string{c.Root}
	}
	acted, errs := make([]bool, len(roots)), make([]error, len(roots))
	var acts sync.WaitGroup
	for i, root := range roots {
		acts.Go(func() {
			defer panics.AsError(&errs[i])
			acted[i], errs[i] = act(root)
		})
	}
	acts.Wait()
	var done []string
	for i, root := range roots {
		if acted[i] {
			done = append(done, root)
		}
	}
	return done, errors.Join(errs...)
}

// stopMoved stops the sandboxes that would keep the state of the caller's folder
// from following it, and returns the paths under which they ran.
func (s *server) stopMoved(from *api.Caller) (stopped []string) {
	if c, err := s.findProject(from); err == nil {
		// The call that comes next reports an error.
		_ = s.state.Follow(c.Root, func(root string, then func() error) error {
			if s.sandboxes.Stop(root) {
				stopped = append(stopped, root)
			}
			return s.sandboxes.StopIfIdle(root, then)
		})
	}
	return stopped
}

func (s *server) Stop(_ context.Context, req *api.StopRequest) (*api.StopResponse, error) {
	moved := s.stopMoved(req.GetCaller())
	stopped, err := s.eachProject(req.GetCaller(), req.GetAll(), func(root string) (bool, error) {
		return s.sandboxes.Stop(root), nil
	})
	return &api.StopResponse{Projects: append(moved, stopped...)}, err
}

func (s *server) Clean(_ context.Context, req *api.CleanRequest) (*api.CleanResponse, error) {
	s.stopMoved(req.GetCaller())
	cleaned, err := s.eachProject(req.GetCaller(), req.GetAll(), func(root string) (bool, error) {
		s.blocked.forget(root)
		return s.sandboxes.Clean(root)
	})
	return &api.CleanResponse{Projects: cleaned}, err
}

func (s *server) Shutdown(context.Context, *api.ShutdownRequest) (*api.ShutdownResponse, error) {
	s.quit()
	return &api.ShutdownResponse{}, nil
}
