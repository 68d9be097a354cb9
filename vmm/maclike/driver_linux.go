package maclike

import (
	"context"
	"io"
	"os"
	"sync/atomic"
	"syscall"

	"github.com/fend-dev/fend/vmm"
	"github.com/fend-dev/fend/vmm/qemu"
	"github.com/fend-dev/fend/vmm/share"
)

// Command is the first argument that makes fend-helper call [Main].
const Command = "serve-maclike-share"

const (
	mtu            = 1500
	ethernetHeader = 14
	// One write in refusalPeriod finds the socket full.
	refusalPeriod = 97
)

// Main is [share.Main] with the quirks.
func Main(args []string) int { return share.MainWith(args, withQuirks) }

// New is [qemu.New] with the quirks.
func New(options qemu.Options) vmm.Driver {
	options.ShareCommand, options.ShareFiles, options.MTU = Command, maxDescriptors, mtu
	return driver{qemu.New(options)}
}

type driver struct{ vmm.Driver }

func (d driver) Start(ctx context.Context, spec vmm.Spec) (vmm.Machine, error) {
	m, err := d.Driver.Start(ctx, spec)
	if err != nil {
		return nil, err
	}
	return machine{m, &link{ReadWriteCloser: m.Frames()}}, nil
}

type machine struct {
	vmm.Machine
	link *link
}

func (m machine) Frames() io.ReadWriteCloser { return m.link }

// A link carries no frame above the MTU, and now and then fails a write as a
// Mac's full socket does.
type link struct {
	io.ReadWriteCloser
	writes atomic.Int64
}

func (l *link) Read(frame []byte) (int, error) {
	for {
		if n, err := l.ReadWriteCloser.Read(frame); err != nil || n <= ethernetHeader+mtu {
			return n, err
		}
	}
}

func (l *link) Write(frame []byte) (int, error) {
	switch {
	case len(frame) > ethernetHeader+mtu:
		return 0, os.NewSyscallError("write", syscall.EMSGSIZE)
	case l.writes.Add(1)%refusalPeriod == 0:
		return 0, os.NewSyscallError("write", syscall.ENOBUFS)
	}
	return l.ReadWriteCloser.Write(frame)
}
