package vzhost

import (
	"cmp"
	"fmt"
	"os"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/vmm"
	"github.com/fend-dev/fend/vmm/vzhost/fendvm"
)

const (
	// The framework may restart a guest that reboots, so the kernel halts after a panic
	// instead. The driver ends the VM when the console shows the panic.
	haltOnPanic = "panic=0"

	// From the M4 on, Apple's CPUs have SME without SVE. Programs that assume SVE when they
	// see SME crash, so SME is hidden from the guest. Kernels for amd64 ignore the option.
	noSME = "arm64.nosme"

	diskBlock = 4096

	// mtu is the framework's default. Its link is reported to stall with larger frames.
	mtu = 1500
)

// configure translates spec, and checks and pads the files that it names.
func configure(spec vmm.Spec, h host) (fendvm.Config, error) {
	hostArch := h.arch
	config := fendvm.Config{
		Kernel: spec.Kernel, Initramfs: spec.Initramfs,
		CommandLine: vmm.CommandLine(guest.TransportVsock, haltOnPanic, noSME),
		CPUs:        uint(max(spec.CPUs, 0)), Memory: uint64(max(spec.Memory, 0)),
		Shares: map[string]fendvm.Share{},
		MAC:    guest.SharedLink.MAC(), MTU: mtu,
	}
	for _, share := range spec.Shares() {
		config.Shares[share.Tag] = fendvm.Share{Dir: share.Dir, ReadOnly: share.ReadOnly}
	}
	for _, disk := range []fendvm.Disk{
		{Path: spec.Root, Serial: guest.RootDisk, ReadOnly: true},
		{Path: spec.Data, Serial: guest.DataDisk},
	} {
		if disk.Path != "" {
			config.Disks = append(config.Disks, disk)
		}
	}
	if cmp.Or(spec.Arch, hostArch) != hostArch {
		return config, fmt.Errorf("an %s Mac cannot run an %s guest", hostArch, spec.Arch)
	}
	if err := config.Validate(); err != nil {
		return config, err
	}
	if err := checkKernel(spec.Kernel, hostArch); err != nil {
		return config, hint.Wrap(err, facts.DeleteFolderAndSetup)
	}
	for _, disk := range config.Disks {
		if err := pad(disk); err != nil {
			return config, fmt.Errorf("prepare the disk %s: %w", disk.Serial, err)
		}
	}
	return config, nil
}

func checkKernel(path, arch string) error {
	kernel, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("read the guest's kernel: %w", err)
	}
	defer kernel.Close()
	if err := vmm.CheckKernel(kernel, arch); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// pad grows the project's own disk to whole blocks. A read-only image is shared and named
// after its contents, so it cannot be padded, and must have whole blocks already.
func pad(disk fendvm.Disk) error {
	info, err := os.Stat(disk.Path)
	switch {
	case err != nil:
		return err
	case !info.Mode().IsRegular() || info.Size() == 0:
		return fmt.Errorf("%s is not a disk image", disk.Path)
	case info.Size()%diskBlock == 0:
		return nil
	case disk.ReadOnly:
		err := fmt.Errorf("%s has %d bytes, which is not a multiple of %d", disk.Path, info.Size(), diskBlock)
		return hint.Wrap(err, facts.DeleteAndSetup)
	}
	return os.Truncate(disk.Path, (info.Size()/diskBlock+1)*diskBlock)
}
