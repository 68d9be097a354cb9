package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/vmm"
)

// New returns the driver.
func New() vmm.Driver { return driver{} }

type driver struct{}

func (driver) Info() vmm.Info { return vmm.Info{Name: "process", Accelerated: true} }

// namespaces returns the attributes that start the agent in new namespaces. They map the
// guest's user to the caller, which is the only mapping that needs no privilege. The agent
// therefore runs as the same user as commands, and differs only in its capabilities.
func namespaces() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{
		Setsid: true,
		Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
			unix.CLONE_NEWIPC | unix.CLONE_NEWUTS,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: guest.UID, HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: guest.GID, HostID: os.Getegid(), Size: 1}},
		AmbientCaps: []uintptr{
			unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_RAW, unix.CAP_SETPCAP, unix.CAP_SYS_PTRACE, unix.CAP_DAC_OVERRIDE,
		},
	}
}

func (driver) Start(ctx context.Context, spec vmm.Spec) (vmm.Machine, error) {
	control, theirControl, err := vmm.StreamPair()
	if err != nil {
		return nil, err
	}
	handshake, theirHandshake, err := vmm.StreamPair()
	if err != nil {
		return nil, errors.Join(err, control.Close(), theirControl.Close())
	}
	defer handshake.Close()
	layers, theirLayers, err := vmm.FramePair()
	if err != nil {
		vmm.CloseAll(control, theirControl, theirHandshake)
		return nil, err
	}
	// Make room for several chunks of a command's output. If this fails, output is only slower.
	_ = unix.SetsockoptInt(int(theirControl.Fd()), unix.SOL_SOCKET, unix.SO_SNDBUF, 1<<20)

	m := &machine{program: spec.Agent, control: control, layers: layers, done: make(chan struct{})}
	m.agent, err = vmm.StartChild(&exec.Cmd{
		Path: spec.Agent,
		Args: []string{"fend-agent", guest.TransportProcess, spec.Root, spec.Data, spec.Workspace, spec.GitDir},
		Env:  []string{}, Dir: "/", Stdout: &m.console, Stderr: &m.console,
		ExtraFiles:  []*os.File{theirControl, theirHandshake, theirLayers},
		SysProcAttr: namespaces(),
	})
	vmm.CloseAll(theirControl, theirHandshake, theirLayers)
	if err != nil {
		vmm.CloseAll(control, layers)
		return nil, fmt.Errorf("start the agent in new namespaces: %w", err)
	}
	if m.limits, err = limit(hostCgroups, m.agent.PID(), spec); err == nil {
		m.frames, err = receiveTAP(ctx, handshake)
	}
	go m.cleanUp()
	if err != nil {
		m.Stop()
		return nil, fmt.Errorf("%w\n%s", err, m.Console())
	}
	return m, nil
}

// receiveTAP lets the agent go on, and takes the network device that it makes.
// No command has run yet, so the descriptor can be trusted.
func receiveTAP(ctx context.Context, socket *os.File) (*os.File, error) {
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	if _, err := socket.Write([]byte{0}); err != nil {
		return nil, err
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return nil, err
	}
	rights := make([]byte, unix.CmsgSpace(4))
	var n int
	if err := raw.Read(func(fd uintptr) bool {
		var err error
		_, n, _, _, err = unix.Recvmsg(int(fd), make([]byte, 1), rights, unix.MSG_CMSG_CLOEXEC)
		return !errors.Is(err, unix.EAGAIN)
	}); err != nil {
		return nil, errors.Join(context.Cause(ctx), err)
	}
	if messages, _ := unix.ParseSocketControlMessage(rights[:max(n, 0)]); len(messages) == 1 {
		if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) == 1 {
			return os.NewFile(uintptr(fds[0]), "tap"), nil
		}
	}
	return nil, errors.New("the agent made no network device")
}

type machine struct {
	agent           *vmm.Child
	program         string
	control, frames *os.File
	limits          cgroups
	freezer         freezer
	console         vmm.Tail
	done            chan struct{}

	// sending keeps layers open while a sender starts.
	sending sync.Mutex
	layers  *os.File
}

// cleanUp waits for the agent to end, and frees the machine. The agent is process 1, so
// nothing outlives it.
func (m *machine) cleanUp() {
	<-m.agent.Done()
	m.sending.Lock()
	vmm.CloseAll(m.control, m.frames, m.layers)
	m.sending.Unlock()
	m.limits.remove()
	close(m.done)
}

func (m *machine) Control() io.ReadWriteCloser { return m.control }
func (m *machine) Frames() io.ReadWriteCloser  { return framesOf(m.frames) }
func (m *machine) PID() int                    { return m.agent.PID() }
func (m *machine) Done() <-chan struct{}       { return m.done }
func (m *machine) Err() error                  { return m.agent.Err() }
func (m *machine) Console() string             { return m.console.String() }
func (m *machine) OOMKills() int               { return m.limits.oomKills() }

func (m *machine) Pause(ctx context.Context) error {
	if err := m.agent.Signal(0); err != nil {
		return err
	}
	return m.freezer.freeze(ctx, m.agent.PID())
}

func (m *machine) Resume(context.Context) error {
	m.freezer.thaw()
	return m.agent.Signal(0)
}

func (m *machine) Stop() {
	m.agent.Kill()
	m.freezer.thaw()
	<-m.done
}
