package sandbox

import (
	"os"
	"slices"

	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/internal/facts"
)

// bootSettings are what a sandbox was booted with. They cannot change while it runs.
type bootSettings struct {
	isolation string
	size      config.VM
	folder    os.FileInfo
	shares    Shares
	packages  []string
	// client is the last [Request.Client] that was found to lie outside the shares.
	client string
}

func bootSettingsOf(req Request) (bootSettings, error) {
	folder, err := os.Stat(req.Project)
	return bootSettings{isolation: req.Isolation, size: req.Config.VM, folder: folder, shares: req.Shares, packages: packagesOf(req), client: req.Client}, err
}

// A mismatch is how a running sandbox differs from the one that a command wants.
type mismatch struct {
	change facts.BootChange
	// tolerable differences wait until the sandbox is idle; others refuse the command.
	tolerable bool
}

// mismatchOf returns nil if the instance is just what req wants.
func (m *Manager) mismatchOf(in *instance, req Request) (*mismatch, error) {
	want, err := bootSettingsOf(req)
	if err != nil {
		return nil, err
	}
	if want.client != in.bootSettings.client {
		if err := checkOutsideShares(req, want.client); err != nil {
			return nil, err
		}
		in.bootSettings.client = want.client
	}
	wantVM := in.info.VM
	if want.isolation != in.bootSettings.isolation {
		driver, _, err := m.drivers(req).Choose(want.isolation)
		if err != nil {
			return nil, err
		}
		wantVM = driver.Info().VM
	}
	switch {
	case !os.SameFile(want.folder, in.bootSettings.folder):
		return &mismatch{change: facts.BootChange{Setting: facts.BootFolder}}, nil
	case want.shares.GitDir != in.bootSettings.shares.GitDir || want.shares.Worktree != in.bootSettings.shares.Worktree:
		return &mismatch{change: facts.BootChange{Setting: facts.BootGitFolder}}, nil
	case !slices.Equal(want.shares.Private, in.bootSettings.shares.Private):
		return &mismatch{change: facts.BootChange{Setting: facts.BootPrivateFolders}}, nil
	case wantVM != in.info.VM:
		// A VM isolates at least as well as whatever auto would choose.
		tolerable := in.info.VM && want.isolation == IsolationAuto
		return &mismatch{facts.BootChange{Setting: facts.BootDriver, Isolation: want.isolation, Driver: in.info.Name}, tolerable}, nil
	case !slices.Equal(want.packages, in.bootSettings.packages):
		return &mismatch{facts.BootChange{Setting: facts.BootPackages}, true}, nil
	case want.size != in.bootSettings.size:
		return &mismatch{facts.BootChange{Setting: facts.BootSize}, true}, nil
	}
	in.bootSettings.isolation = want.isolation
	return nil, nil
}
