//go:build darwin

// Command fend-vm runs one VM on Virtualization.framework for fend's helper.
// It only translates: package fendvm makes every decision.
package main

import (
	"errors"
	"net"
	"os"

	"github.com/Code-Hex/vz/v3"

	"github.com/fend-dev/fend/vmm/vzhost/fendvm"
)

func main() { os.Exit(fendvm.Main(framework{})) }

type framework struct{}

func (framework) Limits() fendvm.Limits {
	return fendvm.Limits{
		MinCPUs:   vz.VirtualMachineConfigurationMinimumAllowedCPUCount(),
		MaxCPUs:   vz.VirtualMachineConfigurationMaximumAllowedCPUCount(),
		MinMemory: vz.VirtualMachineConfigurationMinimumAllowedMemorySize(),
		MaxMemory: vz.VirtualMachineConfigurationMaximumAllowedMemorySize(),
	}
}

func (framework) Create(c fendvm.Config, d fendvm.Devices) (fendvm.VM, error) {
	loader, err := vz.NewLinuxBootLoader(c.Kernel, vz.WithInitrd(c.Initramfs), vz.WithCommandLine(c.CommandLine))
	if err != nil {
		return nil, err
	}
	cfg, err := vz.NewVirtualMachineConfiguration(loader, c.CPUs, c.Memory)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(setBasics(cfg), setConsole(cfg, d), setDisks(cfg, c), setShares(cfg, c), setNetwork(cfg, c, d.Frames)); err != nil {
		return nil, err
	}
	if valid, err := cfg.Validate(); err != nil {
		return nil, err
	} else if !valid {
		return nil, errors.New("the framework rejects the configuration")
	}
	vm, err := vz.NewVirtualMachine(cfg)
	if err != nil {
		return nil, err
	}
	sockets := vm.SocketDevices()
	if len(sockets) == 0 {
		return nil, errors.New("the VM has no vsock device")
	}
	return machine{vm, sockets[0]}, nil
}

func setBasics(cfg *vz.VirtualMachineConfiguration) error {
	platform, err := vz.NewGenericPlatformConfiguration()
	if err != nil {
		return err
	}
	entropy, err := vz.NewVirtioEntropyDeviceConfiguration()
	if err != nil {
		return err
	}
	socket, err := vz.NewVirtioSocketDeviceConfiguration()
	if err != nil {
		return err
	}
	cfg.SetPlatformVirtualMachineConfiguration(platform)
	cfg.SetEntropyDevicesVirtualMachineConfiguration([]*vz.VirtioEntropyDeviceConfiguration{entropy})
	cfg.SetSocketDevicesVirtualMachineConfiguration([]vz.SocketDeviceConfiguration{socket})
	return nil
}

func setConsole(cfg *vz.VirtualMachineConfiguration, d fendvm.Devices) error {
	pipes, err := vz.NewFileHandleSerialPortAttachment(d.ConsoleInput, d.ConsoleOutput)
	if err != nil {
		return err
	}
	port, err := vz.NewVirtioConsoleDeviceSerialPortConfiguration(pipes)
	if err != nil {
		return err
	}
	cfg.SetSerialPortsVirtualMachineConfiguration([]*vz.VirtioConsoleDeviceSerialPortConfiguration{port})
	return nil
}

func setDisks(cfg *vz.VirtualMachineConfiguration, c fendvm.Config) error {
	var devices []vz.StorageDeviceConfiguration
	for _, disk := range c.Disks {
		// The default caching corrupts ext4 on Apple silicon.
		image, err := vz.NewDiskImageStorageDeviceAttachmentWithCacheAndSync(
			disk.Path, disk.ReadOnly, vz.DiskImageCachingModeCached, vz.DiskImageSynchronizationModeFsync)
		if err != nil {
			return err
		}
		device, err := vz.NewVirtioBlockDeviceConfiguration(image)
		if err != nil {
			return err
		}
		if err := device.SetBlockDeviceIdentifier(disk.Serial); err != nil {
			return err
		}
		devices = append(devices, device)
	}
	cfg.SetStorageDevicesVirtualMachineConfiguration(devices)
	return nil
}

func setShares(cfg *vz.VirtualMachineConfiguration, c fendvm.Config) error {
	var devices []vz.DirectorySharingDeviceConfiguration
	for tag, shared := range c.Shares {
		folder, err := vz.NewSharedDirectory(shared.Dir, shared.ReadOnly)
		if err != nil {
			return err
		}
		share, err := vz.NewSingleDirectoryShare(folder)
		if err != nil {
			return err
		}
		device, err := vz.NewVirtioFileSystemDeviceConfiguration(tag)
		if err != nil {
			return err
		}
		device.SetDirectoryShare(share)
		devices = append(devices, device)
	}
	cfg.SetDirectorySharingDevicesVirtualMachineConfiguration(devices)
	return nil
}

func setNetwork(cfg *vz.VirtualMachineConfiguration, c fendvm.Config, frames *os.File) error {
	link, err := vz.NewFileHandleNetworkDeviceAttachment(frames)
	if err != nil {
		return err
	}
	if err := link.SetMaximumTransmissionUnit(c.MTU); err != nil {
		return err
	}
	device, err := vz.NewVirtioNetworkDeviceConfiguration(link)
	if err != nil {
		return err
	}
	address, err := vz.NewMACAddress(c.MAC)
	if err != nil {
		return err
	}
	device.SetMACAddress(address)
	cfg.SetNetworkDevicesVirtualMachineConfiguration([]*vz.VirtioNetworkDeviceConfiguration{device})
	return nil
}

type machine struct {
	vm     *vz.VirtualMachine
	socket *vz.VirtioSocketDevice
}

func (m machine) Start() error  { return m.vm.Start() }
func (m machine) Pause() error  { return m.vm.Pause() }
func (m machine) Resume() error { return m.vm.Resume() }

func (m machine) Stop() error {
	if !m.vm.CanStop() {
		return nil
	}
	return m.vm.Stop()
}

func (m machine) Wait() error {
	for {
		switch <-m.vm.StateChangedNotify() {
		case vz.VirtualMachineStateStopped:
			return nil
		case vz.VirtualMachineStateError:
			return errors.New("the framework reports an internal error")
		}
	}
}

func (m machine) Connect(port uint32) (net.Conn, error) { return m.socket.Connect(port) }
