//go:build linux

package boot

import (
	"errors"
	"fmt"
	"os"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest"
)

// upProcess starts in new namespaces that still show the host's files, and
// leaves only the folders in args within reach.
func upProcess(args []string) (shares, error) {
	if len(args) != 4 {
		return shares{}, errors.New("expected the root, data, workspace and git folders")
	}
	root, data, project, git := args[0], args[1], args[2], args[3]
	unix.CloseOnExec(guest.ControlFD)
	unix.CloseOnExec(guest.LayersFD)
	// The driver sends a byte once it has put the sandbox under its cgroup limits.
	if _, err := unix.Read(guest.FramesFD, make([]byte, 1)); err != nil {
		return shares{}, fmt.Errorf("wait for the driver: %w", err)
	}
	if err := sendTAP(); err != nil {
		return shares{}, err
	}
	self, err := os.Executable()
	if err != nil {
		return shares{}, err
	}

	var s steps
	s.mount("", "/", "", unix.MS_PRIVATE|unix.MS_REC, "")
	s.bind(root, root, readOnlyAttr)
	s.coverWithCopy(root)
	s.bind(data, root+DataDir, noSuidDevAttr)
	taken := shares{project: s.openShare(project, "/dev")}
	if git != "" {
		taken.git = s.openShare(git, "/dev")
	}
	s.commonMounts(root, self)
	s.do("enter", root, func() error { return os.Chdir(root) })
	s.do("pivot to", root, func() error { return unix.PivotRoot(".", ".") })
	s.do("detach", "the host's files", func() error { return unix.Unmount(".", unix.MNT_DETACH) })
	s.do("enter", "/", func() error { return os.Chdir("/") })
	return taken, s.err
}

// sendTAP creates the guest's network device, and hands its far end to the helper.
func sendTAP() error {
	defer unix.Close(guest.FramesFD)
	tap, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return fmt.Errorf("open /dev/net/tun: %w", err)
	}
	defer unix.Close(tap)
	request, err := unix.NewIfreq("eth0")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI | unix.IFF_VNET_HDR)
	if err := unix.IoctlIfreq(tap, unix.TUNSETIFF, request); err != nil {
		return fmt.Errorf("create the network device: %w", err)
	}
	device, err := netlink.LinkByName(request.Name())
	if err == nil {
		err = netlink.LinkSetMTU(device, guest.MTU)
	}
	if err != nil {
		return fmt.Errorf("set the network device's MTU: %w", err)
	}
	return os.NewSyscallError("sendmsg", unix.Sendmsg(guest.FramesFD, []byte{0}, unix.UnixRights(tap), nil, 0))
}
