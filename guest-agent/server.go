//go:build linux

package agent

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/guest-agent/boot"
	"github.com/fend-dev/fend/guest-agent/command"
	"github.com/fend-dev/fend/guest-agent/network"
)

type server struct {
	control.UnimplementedAgentServer
	system   *boot.System
	links    *network.Links
	commands *command.Runner
}

func (s *server) MountData(ctx context.Context, req *control.MountDataRequest) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, s.system.MountData(ctx, req.GetFormat(), req.GetGrow())
}

func (s *server) Sync(_ context.Context, req *control.SyncRequest) (*emptypb.Empty, error) {
	if err := s.system.SetClock(time.Unix(0, req.GetTime())); err != nil {
		return nil, err
	}
	for name, content := range req.GetFiles() {
		if err := replaceFile(filepath.Join(guest.FilesDir, name), content); err != nil {
			return nil, err
		}
	}
	return &emptypb.Empty{}, nil
}

// replaceFile never shows a running command half a file.
func replaceFile(path string, content []byte) error {
	if err := os.WriteFile(path+".new", content, 0o644); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func (s *server) Exec(stream control.Agent_ExecServer) error { return s.commands.Run(stream) }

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
	if !ok {
		return &control.Owner{}, nil
	}
	return s.commands.OwnerOf(inode), nil
}

func (s *server) Flush(_ context.Context, req *control.FlushRequest) (*emptypb.Empty, error) {
	s.system.Flush(req.GetStopping())
	return &emptypb.Empty{}, nil
}
