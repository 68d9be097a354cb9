// Package qemu is the VM driver for Linux hosts. A machine is two processes:
// QEMU, on KVM where that works and emulating otherwise, and the file server of
// package share. They are joined to each other and to the helper by socket
// pairs, so a machine has no path or port that another program could connect to.
package qemu

import (
	"cmp"
	"runtime"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/vmm"
	"github.com/fend-dev/fend/vmm/share"
)

// Options configure the driver.
type Options struct {
	// Env is the caller's environment, whose PATH finds QEMU.
	Env environ.Env
	// Arch is the guest's architecture, as a GOARCH. The default is the host's.
	Arch string
	// ShareProgram is the path of fend-helper, which also serves the project folder.
	ShareProgram string
	// ShareCommand has that program's first arguments. The default is [share.Command].
	ShareCommand []string
	// MTU is the link's. The default is [guest.MTU].
	MTU int
}

type driver struct {
	Options
	host host
}

// New returns the driver. It starts no program.
func New(options Options) vmm.Driver {
	options.Arch = cmp.Or(options.Arch, runtime.GOARCH)
	if options.ShareCommand == nil {
		options.ShareCommand = []string{share.Command}
	}
	options.MTU = cmp.Or(options.MTU, guest.MTU)
	return &driver{options, thisHost()}
}

func (d *driver) Info() vmm.Info {
	return vmm.Info{Name: "qemu", VM: true, Accelerated: d.host.kvm(d.Arch).Met, MTU: d.MTU}
}

func (d *driver) Needs() []vmm.Need {
	if d.host.os != "linux" {
		return []vmm.Need{{Name: "Linux", Detail: "this host runs " + d.host.os, Remedy: "use `--isolation auto`"}}
	}
	return []vmm.Need{d.host.qemu(d.Env, d.Arch), d.host.kvm(d.Arch)}
}
