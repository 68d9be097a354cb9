package ports

import (
	"errors"
	"math"
	"net"
	"net/netip"
	"runtime"
	"syscall"
)

// A conflict says why a guest's port could not get the same number on the host.
type conflict int

const (
	noConflict conflict = iota
	conflictInUse
	conflictReserved
)

const (
	firstUnreserved = 1024
	// nearbyPorts is how many of the next numbers are tried before any free one will do.
	nearbyPorts = 10
)

// listen listens on the host's port want, or else on a nearby port. It skips the ports for
// which wanted is true, since the guest listens on those too.
func listen(want uint16, wanted func(uint16) bool) (*forward, conflict, error) {
	why, next := conflictInUse, int(want)+1
	if want < firstUnreserved {
		// Never take a port below 1024, even with permission: other programs trust what answers there.
		why, next = conflictReserved, 8000+int(want)
	} else if isViewerPort(want) {
		why, next = conflictReserved, int(want)+viewerPorts
	} else if fw, err := listenOn(want); err == nil {
		return fw, noConflict, nil
	}
	var err error
	for port := next; port < next+2*nearbyPorts; port++ {
		candidate := uint16(port)
		if port >= next+nearbyPorts || port > math.MaxUint16 {
			candidate = 0
		}
		if wanted(candidate) {
			continue
		}
		var fw *forward
		if fw, err = listenOn(candidate); err == nil {
			return fw, why, nil
		}
	}
	return nil, noConflict, err
}

// listenOn takes the port on both loopback addresses, or on neither: a browser
// may try either for localhost. Zero stands for any free port.
func listenOn(port uint16) (*forward, error) {
	if runtime.GOOS == "darwin" && port != 0 && heldOnAllAddresses(port) {
		return nil, syscall.EADDRINUSE
	}
	fw := &forward{port: port}
	for _, loopback := range []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()} {
		listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(loopback, fw.port)))
		if loopback.Is6() && (errors.Is(err, syscall.EADDRNOTAVAIL) || errors.Is(err, syscall.EAFNOSUPPORT)) {
			continue // the host has no IPv6
		}
		if err != nil {
			fw.close()
			return nil, err
		}
		bound, _ := listener.Addr().(*net.TCPAddr)
		fw.port, fw.listeners = bound.AddrPort().Port(), append(fw.listeners, listener)
		// Checked after the bind, because a system can be set to hand out any port as a free one.
		if isViewerPort(fw.port) {
			fw.close()
			return nil, syscall.EADDRINUSE
		}
	}
	return fw, nil
}

// heldOnAllAddresses reports whether a program listens on 0.0.0.0 or [::]. macOS
// would let a loopback listener in beside it, and take its connections away.
func heldOnAllAddresses(port uint16) bool {
	return errors.Is(tryBind(port, [4]byte{}, [16]byte{}), syscall.EADDRINUSE)
}

// HostListens reports whether a program may be listening on a port of the host's loopback,
// without connecting to it. A port that only root can bind counts as in use.
func HostListens(port uint16) bool {
	err := tryBind(port, [4]byte{127, 0, 0, 1}, netip.IPv6Loopback().As16())
	return errors.Is(err, syscall.EADDRINUSE) || errors.Is(err, syscall.EACCES) || runtime.GOOS == "darwin" && heldOnAllAddresses(port)
}

// tryBind binds the port on both addresses, and never listens.
func tryBind(port uint16, v4 [4]byte, v6 [16]byte) (errs error) {
	for family, address := range map[int]syscall.Sockaddr{
		syscall.AF_INET: &syscall.SockaddrInet4{Port: int(port), Addr: v4}, syscall.AF_INET6: &syscall.SockaddrInet6{Port: int(port), Addr: v6},
	} {
		syscall.ForkLock.RLock()
		fd, err := syscall.Socket(family, syscall.SOCK_STREAM, 0)
		if err == nil {
			// Connections that linger from an earlier listener do not count.
			_ = syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
			err = syscall.Bind(fd, address)
			syscall.Close(fd)
		}
		syscall.ForkLock.RUnlock()
		errs = errors.Join(errs, err)
	}
	return errs
}
