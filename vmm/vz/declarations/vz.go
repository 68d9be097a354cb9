// Package vz declares the part of github.com/Code-Hex/vz/v3 v3.7.1 that fend-vm
// calls, so that those calls can be type-checked without a Mac. The functions
// have no bodies: a program built against them does not link.
package vz

import (
	"net"
	"os"
)

// Each kind of part has a method of its own, so that no other kind fits in its place.
type (
	BootLoader                          interface{ isBootLoader() }
	PlatformConfiguration               interface{ isPlatformConfiguration() }
	SerialPortAttachment                interface{ isSerialPortAttachment() }
	StorageDeviceAttachment             interface{ isStorageDeviceAttachment() }
	StorageDeviceConfiguration          interface{ isStorageDeviceConfiguration() }
	DirectoryShare                      interface{ isDirectoryShare() }
	DirectorySharingDeviceConfiguration interface{ isDirectorySharingDeviceConfiguration() }
	NetworkDeviceAttachment             interface{ isNetworkDeviceAttachment() }
	SocketDeviceConfiguration           interface{ isSocketDeviceConfiguration() }
)

type (
	LinuxBootLoader                     struct{ BootLoader }
	GenericPlatformConfiguration        struct{ PlatformConfiguration }
	FileHandleSerialPortAttachment      struct{ SerialPortAttachment }
	DiskImageStorageDeviceAttachment    struct{ StorageDeviceAttachment }
	VirtioBlockDeviceConfiguration      struct{ StorageDeviceConfiguration }
	SingleDirectoryShare                struct{ DirectoryShare }
	VirtioFileSystemDeviceConfiguration struct {
		DirectorySharingDeviceConfiguration
	}
	FileHandleNetworkDeviceAttachment struct{ NetworkDeviceAttachment }
	VirtioSocketDeviceConfiguration   struct{ SocketDeviceConfiguration }

	MACAddress                                 struct{}
	SharedDirectory                            struct{}
	VirtioConsoleDeviceSerialPortConfiguration struct{}
	VirtioEntropyDeviceConfiguration           struct{}
	VirtioNetworkDeviceConfiguration           struct{}
	VirtioSocketDevice                         struct{}
	VirtualMachine                             struct{}
	VirtualMachineConfiguration                struct{}

	VirtioSocketConnection struct{ net.Conn }

	LinuxBootLoaderOption              func(*LinuxBootLoader)
	GenericPlatformConfigurationOption func(*GenericPlatformConfiguration)
	VirtualMachineStartOption          func(*VirtualMachine)

	DiskImageCachingMode         int
	DiskImageSynchronizationMode int
	VirtualMachineState          int
)

// Only the names and types of these are the library's.
const (
	DiskImageCachingModeCached        DiskImageCachingMode         = iota
	DiskImageSynchronizationModeFsync DiskImageSynchronizationMode = iota
	VirtualMachineStateStopped        VirtualMachineState          = iota
	VirtualMachineStateError
)

func NewLinuxBootLoader(vmlinuz string, opts ...LinuxBootLoaderOption) (*LinuxBootLoader, error)
func WithCommandLine(cmdLine string) LinuxBootLoaderOption
func WithInitrd(initrdPath string) LinuxBootLoaderOption

func NewVirtualMachineConfiguration(bootLoader BootLoader, cpu uint, memorySize uint64) (*VirtualMachineConfiguration, error)
func (*VirtualMachineConfiguration) Validate() (bool, error)
func VirtualMachineConfigurationMinimumAllowedCPUCount() uint
func VirtualMachineConfigurationMaximumAllowedCPUCount() uint
func VirtualMachineConfigurationMinimumAllowedMemorySize() uint64
func VirtualMachineConfigurationMaximumAllowedMemorySize() uint64

func NewGenericPlatformConfiguration(opts ...GenericPlatformConfigurationOption) (*GenericPlatformConfiguration, error)
func (*VirtualMachineConfiguration) SetPlatformVirtualMachineConfiguration(c PlatformConfiguration)

func NewFileHandleSerialPortAttachment(read, write *os.File) (*FileHandleSerialPortAttachment, error)
func NewVirtioConsoleDeviceSerialPortConfiguration(attachment SerialPortAttachment) (*VirtioConsoleDeviceSerialPortConfiguration, error)
func (*VirtualMachineConfiguration) SetSerialPortsVirtualMachineConfiguration(cs []*VirtioConsoleDeviceSerialPortConfiguration)

func NewVirtioEntropyDeviceConfiguration() (*VirtioEntropyDeviceConfiguration, error)
func (*VirtualMachineConfiguration) SetEntropyDevicesVirtualMachineConfiguration(cs []*VirtioEntropyDeviceConfiguration)

func NewDiskImageStorageDeviceAttachmentWithCacheAndSync(diskPath string, readOnly bool, cachingMode DiskImageCachingMode, syncMode DiskImageSynchronizationMode) (*DiskImageStorageDeviceAttachment, error)
func NewVirtioBlockDeviceConfiguration(attachment StorageDeviceAttachment) (*VirtioBlockDeviceConfiguration, error)
func (*VirtioBlockDeviceConfiguration) SetBlockDeviceIdentifier(identifier string) error
func (*VirtualMachineConfiguration) SetStorageDevicesVirtualMachineConfiguration(cs []StorageDeviceConfiguration)

func NewSharedDirectory(dirPath string, readOnly bool) (*SharedDirectory, error)
func NewSingleDirectoryShare(share *SharedDirectory) (*SingleDirectoryShare, error)
func NewVirtioFileSystemDeviceConfiguration(tag string) (*VirtioFileSystemDeviceConfiguration, error)
func (*VirtioFileSystemDeviceConfiguration) SetDirectoryShare(share DirectoryShare)
func (*VirtualMachineConfiguration) SetDirectorySharingDevicesVirtualMachineConfiguration(cs []DirectorySharingDeviceConfiguration)

func NewFileHandleNetworkDeviceAttachment(file *os.File) (*FileHandleNetworkDeviceAttachment, error)
func (*FileHandleNetworkDeviceAttachment) SetMaximumTransmissionUnit(mtu int) error
func NewVirtioNetworkDeviceConfiguration(attachment NetworkDeviceAttachment) (*VirtioNetworkDeviceConfiguration, error)
func (*VirtioNetworkDeviceConfiguration) SetMACAddress(macAddress *MACAddress)
func NewMACAddress(macAddr net.HardwareAddr) (*MACAddress, error)
func (*VirtualMachineConfiguration) SetNetworkDevicesVirtualMachineConfiguration(cs []*VirtioNetworkDeviceConfiguration)

func NewVirtioSocketDeviceConfiguration() (*VirtioSocketDeviceConfiguration, error)
func (*VirtualMachineConfiguration) SetSocketDevicesVirtualMachineConfiguration(cs []SocketDeviceConfiguration)
func (*VirtioSocketDevice) Connect(port uint32) (*VirtioSocketConnection, error)

func NewVirtualMachine(config *VirtualMachineConfiguration) (*VirtualMachine, error)
func (*VirtualMachine) SocketDevices() []*VirtioSocketDevice
func (*VirtualMachine) Start(opts ...VirtualMachineStartOption) error
func (*VirtualMachine) Pause() error
func (*VirtualMachine) Resume() error
func (*VirtualMachine) Stop() error
func (*VirtualMachine) CanStop() bool
func (*VirtualMachine) StateChangedNotify() <-chan VirtualMachineState
