package maclike

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"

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

// Main is [share.Main] with the quirks. Its first arguments are the [FileTable]'s path, and
// the VM's index in it.
func Main(args []string) int {
	table, tableErr := OpenTable(args[0])
	vm, vmErr := strconv.Atoi(args[1])
	if err := errors.Join(tableErr, vmErr); err != nil {
		fmt.Fprintln(os.Stderr, "file server:", err)
		return 1
	}
	return share.MainWith(args[2:], func(fs fuse.RawFileSystem) fuse.RawFileSystem { return withQuirks(fs, table, vm) })
}

// New is [qemu.New] with the quirks.
func New(options qemu.Options) vmm.Driver {
	options.MTU = mtu
	return driver{qemu.New(options), options}
}

type driver struct {
	vmm.Driver
	options qemu.Options
}

func (d driver) Info() vmm.Info {
	info := d.Driver.Info()
	info.Descriptors, info.FoldsNames = vmm.Descriptors{Process: processFiles, System: systemFiles}, true
	return info
}

// started counts this process's machines, to give each an index in the table.
var started atomic.Int64

func (d driver) Start(ctx context.Context, spec vmm.Spec) (vmm.Machine, error) {
	path, vm := filepath.Join(filepath.Dir(spec.RunDir), TableName), int(started.Add(1)%maxVMs)
	table, err := OpenTable(path)
	if err != nil {
		return nil, err
	}
	d.options.ShareCommand = []string{Command, path, strconv.Itoa(vm)}
	m, err := qemu.New(d.options).Start(ctx, spec)
	if err != nil {
		return nil, err
	}
	go func() {
		<-m.Done()
		table.vms[vm].Store(0)
	}()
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
