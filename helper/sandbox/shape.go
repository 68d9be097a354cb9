package sandbox

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/fend-dev/fend/helper/config"
	"github.com/fend-dev/fend/internal/hint"
)

// A shape is what a sandbox was booted with, and cannot change while it runs.
type shape struct {
	isolation string
	size      config.VM
	folder    os.FileInfo
	shares    Shares
}

func shapeOf(req Request) (shape, error) {
	folder, err := os.Stat(req.Project)
	return shape{isolation: req.Isolation, size: req.Config.VM, folder: folder, shares: req.Shares}, err
}

// A misfit is how a running sandbox differs from the one that a command wants.
type misfit struct {
	what string
	// tolerable differences wait until the sandbox is idle; others refuse the command.
	tolerable bool
}

// misfitOf returns nil if the instance is just what req wants.
func (m *Manager) misfitOf(in *instance, req Request) (*misfit, error) {
	want, err := shapeOf(req)
	if err != nil {
		return nil, err
	}
	wantVM := in.info.VM
	if want.isolation != in.shape.isolation {
		driver, _, err := m.drivers(req).Choose(want.isolation)
		if err != nil {
			return nil, err
		}
		wantVM = driver.Info().VM
	}
	lack := in.layers.misfit(req)
	switch {
	case !os.SameFile(want.folder, in.shape.folder):
		return &misfit{what: "the project's folder was replaced"}, nil
	case want.shares.GitDir != in.shape.shares.GitDir || want.shares.Worktree != in.shape.shares.Worktree:
		return &misfit{what: "the project's git folder has moved"}, nil
	case !slices.Equal(want.shares.Private, in.shape.shares.Private):
		return &misfit{what: "files.private has changed"}, nil
	case lack != nil && !lack.tolerable:
		return lack, nil
	case wantVM != in.info.VM:
		// A VM is no less than auto asks for.
		tolerable := in.info.VM && want.isolation == IsolationAuto
		return &misfit{fmt.Sprintf("isolation %q takes another driver than %s", want.isolation, in.info.Name), tolerable}, nil
	case want.size != in.shape.size:
		return &misfit{"the sandbox's size has changed", true}, nil
	}
	in.shape.isolation = want.isolation
	return lack, nil
}

func (f *misfit) refusal() error {
	err := errors.New(f.what + ", and the sandbox is still running a command")
	return hint.Wrap(err, "let that command finish, or end it with `fend stop`")
}
