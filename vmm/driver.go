// Package vmm is the contract between the helper and the drivers that isolate a guest. A
// [Driver] turns a [Spec] into a [Machine]. Everything inside the guest, and on its network,
// is the same for every driver.
//
// The drivers are vzhost (a VM on macOS), qemu (a VM on Linux) and process (Linux
// namespaces). Package image builds the guest's kernel and root file system, and cache
// stores them.
package vmm

import (
	"context"
	"io"

	"github.com/fend-dev/fend/api/guest"
)

// A Driver starts machines of one kind.
type Driver interface {
	// Info describes the driver on this host.
	Info() Info
	// Needs reports the driver's requirements, and whether this host meets each.
	Needs() []Need
	// Start returns as soon as the machine exists; the guest may still be
	// booting. ctx bounds the call, not the machine's life. The machine ends
	// when the calling process dies, however it dies.
	Start(ctx context.Context, spec Spec) (Machine, error)
}

// Info says what a driver can do, so that callers need not know its name.
type Info struct {
	Name string
	// VM is true where the guest has a kernel of its own. Such a driver takes a
	// kernel and disk images; any other takes the agent and plain folders.
	VM bool
	// Accelerated is false where the guest's CPU is emulated.
	Accelerated bool
	// MTU is that of the guest's network device. Zero stands for [guest.MTU].
	MTU int
	// Descriptors bound what guests may cache of their shares.
	Descriptors Descriptors
	// FoldsNames is true where the host's folders usually ignore letter case and Unicode form.
	FoldsNames bool
}

// A Need is one requirement of a driver, such as access to /dev/kvm.
type Need struct {
	Name string
	Met  bool
	// Optional needs make the driver better, and do not stop it.
	Optional bool
	// Detail says what was found.
	Detail string
	// Remedy says how to meet the need, as a command where there is one.
	Remedy string
}

// Spec describes a sandbox. All paths are absolute paths of the host.
type Spec struct {
	// Arch is the guest's architecture, as a GOARCH.
	Arch string
	CPUs int
	// Memory is in bytes, a multiple of 1 MiB.
	Memory int64

	// Kernel and Initramfs boot a VM. Agent is the program that any other driver starts.
	Kernel, Initramfs, Agent string
	// Root is read-only, and Data is the project's own: raw disk images for a VM, else folders.
	Root, Data string
	// Layers is used only by a VM. It starts empty, and the caller removes it once the machine has ended.
	Layers LayerFolder
	// Workspace is the project folder, shared read-write.
	Workspace string
	// GitDir, unless empty, is the repository that the project is a linked
	// worktree of, shared read-write.
	GitDir string

	// RunDir is an empty private folder for sockets and logs. The caller
	// removes it once the machine has ended.
	RunDir string
}

// A Share is a folder that a VM mounts by its VirtioFS tag.
type Share struct {
	Tag, Dir string
	ReadOnly bool
}

// Shares returns the spec's folders, the project's first.
func (s Spec) Shares() []Share {
	shares := []Share{{Tag: guest.WorkspaceTag, Dir: s.Workspace}}
	if s.GitDir != "" {
		shares = append(shares, Share{Tag: guest.GitTag, Dir: s.GitDir})
	}
	if s.Layers != "" {
		shares = append(shares, Share{Tag: guest.LayersTag, Dir: string(s.Layers), ReadOnly: true})
	}
	return shares
}

// A Machine is a running sandbox. Its methods may be called from any goroutine.
type Machine interface {
	// Control is the byte stream to the agent. Reads fail once the machine has ended.
	Control() io.ReadWriteCloser
	// Frames carries one Ethernet frame in each Read and Write, of at most the
	// driver's MTU plus the header. Close unblocks both.
	Frames() io.ReadWriteCloser
	// AddLayer lets the agent mount one more read-only layer, by a plain file name.
	// source is in the same form as the spec's Root.
	AddLayer(ctx context.Context, id, source string) error
	// RemoveLayer undoes AddLayer. Call it if AddLayer failed, or once the agent has unmounted the layer.
	RemoveLayer(id string)
	// PID is the machine's main process on the host.
	PID() int
	// Pause stops the guest from running until Resume.
	Pause(ctx context.Context) error
	Resume(ctx context.Context) error
	// Stop cuts the power, of a paused machine too, and returns once nothing of
	// the machine is left. It may be called again.
	Stop()
	// Done is closed once the machine has ended, for any reason, and nothing of it is left.
	Done() <-chan struct{}
	// Err says, once Done is closed, why the machine ended. It is nil if the
	// guest powered off.
	Err() error
	// Console returns the last output of the guest and of the driver's programs. The guest
	// controls this text, so sanitize it before showing it.
	Console() string
}

// An OOMCounter is a [Machine] whose memory limit the host enforces, so that the
// guest cannot tell when it was hit.
type OOMCounter interface {
	// OOMKills is how many processes the limit has killed.
	OOMKills() int
}
