package sandbox

import (
	"context"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/ecosystem/installed"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
)

// A diskLostError says that a VM's disk cannot be repaired, though the host has room for it.
type diskLostError struct {
	error
	path string
}

// mountData has the guest mount its disk. The file system check is put off while the host's disk is
// full: a repair needs space, and a command may be able to free some.
func (in *instance) mountData(ctx context.Context) error {
	wanted := in.places
	response, err := in.agent.MountData(ctx, &control.MountDataRequest{
		Format: in.disk.New, Grow: in.disk.Grown, Check: in.disk.Unchecked && !in.hostDiskFilled(), Caches: installed.Caches(),
		Private: in.bootSettings.shares.Private, Worktree: in.bootSettings.shares.Worktree, ProjectPath: wanted.Project, GitPath: wanted.Git,
		KeepTemp:   in.keepTemp,
		FoldsNames: in.info.FoldsNames,
	})
	if err == nil {
		in.repaired = in.info.VM && response.GetRepaired()
		in.homes.names = response.GetHomes()[:min(len(response.GetHomes()), maxHomes)]
		if !response.GetProjectAtPath() {
			in.places.Project = guest.Workspace
		}
		if !response.GetGitAtPath() && wanted.Git != "" {
			in.places.Git = guest.GitDir
		}
		return nil
	}
	failure := fmt.Errorf("prepare its disk: %s", safetext.Line(status.Convert(err).Message(), 400))
	switch {
	case !in.info.VM || in.disk.New:
		return hint.Wrap(failure, facts.FreeSpaceOrClean)
	case status.Code(err) == codes.DataLoss && !in.hostDiskFilled():
		return hint.Wrap(diskLostError{failure, in.disk.Path}, "run the command again")
	}
	return hint.Wrap(failure, "free some space on the host, or delete %s, which holds the sandbox's ~", in.disk.Path)
}
