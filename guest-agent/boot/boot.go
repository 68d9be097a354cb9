//go:build linux

// Package boot turns a bare kernel, or a set of new namespaces, into the same guest: the
// image at /, the project and the sandbox's own disk. The steps are [Up], [System.MountData]
// and [System.MountProject].
package boot

import (
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/guest-agent/callers"
	"github.com/fend-dev/fend/guest-agent/copies"
	"github.com/fend-dev/fend/guest-agent/workspace"
)

// Paths that the rest of the agent builds on.
const (
	// Self is a read-only view of the agent's program. Were it started by its
	// real path, a command could change the host's file through /proc.
	Self = "/run/fend-agent"
	// DataDir is the sandbox's own disk. Commands see only the parts of it
	// that are mounted elsewhere.
	DataDir = "/data"
	// TempDir is on that disk, and is emptied at each boot. A restart for a new image keeps what commands put there.
	TempDir = DataDir + "/tmp"
	// overlayDir holds the changes that are held for running commands.
	overlayDir = TempDir + "/held"
)

const hostname = "fend"

// A System is a guest that is up.
type System struct {
	// Reporter tells the host of the changes to the project.
	Reporter *workspace.Reporter
	// Copies keeps the project's node_modules folders on the sandbox's disk.
	Copies *copies.Server

	transport string
	shares    shares

	// The remaining fields are used only in a VM. diskMounted may be read once diskTried is closed.
	modules     modules
	diskTried   chan struct{}
	diskMounted bool
}

// Up builds the guest. The driver chose transport, and args belong to it.
func Up(transport string, args []string) (*System, error) {
	unix.Umask(0) // the filter creates files with the modes that commands ask for
	system := &System{Reporter: workspace.NewReporter(), Copies: copies.New(DataDir, TempDir), transport: transport}
	var err error
	switch transport {
	case guest.TransportSerial, guest.TransportVsock:
		err = system.upVM()
	case guest.TransportProcess:
		system.shares, err = upProcess(args)
	default:
		err = fmt.Errorf("unknown transport %q", transport)
	}
	if err != nil {
		return nil, err
	}
	if err := unix.Sethostname([]byte(hostname)); err != nil {
		return nil, fmt.Errorf("set the host name: %w", err)
	}
	if err := writeNameFiles(); err != nil {
		return nil, err
	}
	return system, callers.Install()
}

func writeNameFiles() error {
	if err := os.Mkdir(guest.FilesDir, 0o755); err != nil {
		return err
	}
	for name, content := range map[string]string{
		guest.HostsFile:  "127.0.0.1 localhost " + hostname + "\n::1 localhost ip6-localhost\n",
		guest.ResolvFile: "nameserver " + guest.GatewayLink.IPv4().String() + "\n",
	} {
		if err := os.WriteFile(guest.FilesDir+"/"+name, []byte(content), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// VM reports whether the guest has a kernel of its own.
func (s *System) VM() bool { return s.transport != guest.TransportProcess }

// Control opens the stream to the helper.
func (s *System) Control() (io.ReadWriteCloser, error) {
	switch s.transport {
	case guest.TransportSerial:
		return openSerial()
	case guest.TransportVsock:
		if err := s.modules.loadAll(); err != nil {
			return nil, err
		}
		return acceptVsock()
	default:
		if err := unix.SetNonblock(guest.ControlFD, true); err != nil {
			return nil, fmt.Errorf("control socket: %w", err)
		}
		return os.NewFile(guest.ControlFD, "control"), nil
	}
}

// How far the clock may be off before it is set. A delayed message makes the guest seem
// ahead, and setting the clock back for that would confuse build tools.
const (
	maxBehind = 50 * time.Millisecond
	maxAhead  = 2 * time.Second
)

// SetClock steps a VM's clock, which stands still while the host sleeps.
func (s *System) SetClock(now time.Time) error {
	if ahead := time.Since(now); !s.VM() || (-maxBehind < ahead && ahead < maxAhead) {
		return nil
	}
	spec := unix.NsecToTimespec(now.UnixNano())
	return os.NewSyscallError("clock_settime", unix.ClockSettime(unix.CLOCK_REALTIME, &spec))
}
