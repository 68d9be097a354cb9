//go:build linux

package agent

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/guest-agent/boot"
	"github.com/fend-dev/fend/guest-agent/command"
	"github.com/fend-dev/fend/guest-agent/layers"
	"github.com/fend-dev/fend/guest-agent/network"
	"github.com/fend-dev/fend/guest-agent/shares"
	"github.com/fend-dev/fend/guest-agent/workspace"
)

type server struct {
	control.UnimplementedAgentServer
	system   *boot.System
	links    *network.Links
	layers   *layers.Store
	commands *command.Runner
	project  atomic.Pointer[workspace.Workspace]
}

func (s *server) MountData(ctx context.Context, req *control.MountDataRequest) (*control.MountDataResponse, error) {
	repaired, err := s.system.MountData(ctx, req)
	if err != nil {
		return nil, err
	}
	project, places, err := s.system.MountProject(req)
	if err != nil {
		return nil, err
	}
	s.commands.Places = places
	s.project.Store(project)
	return &control.MountDataResponse{
		Repaired: repaired, ProjectAtPath: places.Project == req.GetProjectPath(), GitAtPath: places.Git == req.GetGitPath(),
		Homes: boot.HomeNames(),
	}, nil
}

var errNotMounted = errors.New("the project is not mounted yet")

func (s *server) SetLayers(_ context.Context, req *control.SetLayersRequest) (*emptypb.Empty, error) {
	if s.project.Load() == nil {
		return nil, errNotMounted
	}
	if err := s.layers.Set(req.GetLayers()); err != nil {
		return nil, err
	}
	s.commands.Prepare(req.GetNext())
	return &emptypb.Empty{}, nil
}

func (s *server) Changed(_ context.Context, changes *control.Changes) (*emptypb.Empty, error) {
	project := s.project.Load()
	if project == nil {
		return nil, errNotMounted
	}
	return &emptypb.Empty{}, project.Changed(changes)
}

func (s *server) Sync(_ context.Context, req *control.SyncRequest) (*control.SyncResponse, error) {
	if err := s.system.SetClock(time.Unix(0, req.GetTime())); err != nil {
		return nil, err
	}
	shares.Kernel.SetLimit(int(req.GetDescriptors()))
	for name, content := range req.GetFiles() {
		if err := replaceFile(filepath.Join(guest.FilesDir, name), content); err != nil {
			return nil, err
		}
	}
	return &control.SyncResponse{DiskFailed: s.system.DiskFailed()}, nil
}

// replaceFile replaces a file atomically, so that a running command never reads half of it.
func replaceFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", content, 0o644); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func (s *server) Exec(stream control.Agent_ExecServer) error {
	project := s.project.Load()
	if project == nil {
		return errNotMounted
	}
	return s.commands.Run(stream, project)
}

func (s *server) SocketOwner(_ context.Context, req *control.Socket) (*control.Owner, error) {
	local, err := netip.ParseAddrPort(req.GetLocal())
	if err != nil {
		return nil, fmt.Errorf("local address: %w", err)
	}
	remote, err := netip.ParseAddrPort(req.GetRemote())
	if err != nil {
		return nil, fmt.Errorf("remote address: %w", err)
	}
	inode, ok := s.links.SocketInode(guest.Link(req.GetLink()), req.GetProtocol(), local, remote)
	project := s.project.Load()
	if !ok || project == nil {
		return &control.Owner{}, nil
	}
	return s.commands.OwnerOf(inode, remote, project), nil
}

func (s *server) Flush(_ context.Context, req *control.FlushRequest) (*emptypb.Empty, error) {
	if !req.GetStopping() {
		defer shares.Kernel.Release()
	}
	return &emptypb.Empty{}, s.system.Flush(req.GetStopping())
}
