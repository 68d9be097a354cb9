package viewer

import (
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/net/netutil"

	"github.com/fend-dev/fend/network/ports"
)

// maxViewerConns keeps another local program from using up the helper's descriptors.
const maxViewerConns = 128

func listenForBrowsers() (net.Listener, error) {
	listener, err := ports.ListenForViewer()
	if err != nil {
		return nil, err
	}
	return netutil.LimitListener(otherProcessesOnly{listener}, maxViewerConns), nil
}

// An otherProcessesOnly listener drops the connections that this process made. The gateways dial from
// this process, so no rule and no spelling of an address lets a sandbox reach the viewer.
type otherProcessesOnly struct{ *net.TCPListener }

func (l otherProcessesOnly) Accept() (net.Conn, error) {
	for {
		conn, err := l.AcceptTCP()
		if err != nil {
			return nil, err
		}
		if from, ok := conn.RemoteAddr().(*net.TCPAddr); ok && !mayBeOwn(from.AddrPort()) {
			return conn, nil
		}
		conn.Close()
	}
}

// mayBeOwn reports whether a socket of this process may be bound to address.
func mayBeOwn(address netip.AddrPort) bool {
	dir, err := os.Open("/dev/fd")
	if err != nil {
		return true
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	return err != nil || slices.ContainsFunc(names, func(name string) bool {
		fd, _ := strconv.Atoi(name)
		bound, _ := syscall.Getsockname(fd) // fails for a descriptor that is not a socket
		switch bound := bound.(type) {
		case *syscall.SockaddrInet4:
			return bound.Port == int(address.Port()) && netip.AddrFrom4(bound.Addr) == address.Addr().Unmap()
		case *syscall.SockaddrInet6:
			return bound.Port == int(address.Port()) && netip.AddrFrom16(bound.Addr).Unmap() == address.Addr().Unmap()
		}
		return false
	})
}
