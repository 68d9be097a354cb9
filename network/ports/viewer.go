package ports

import (
	"math/rand/v2"
	"net"
	"runtime"
	"syscall"
)

// These ports are kept for the log viewer, and never lead to a sandbox. A sandbox's page
// could leave a service worker on its port, which would later see the viewer's token. No
// service is registered for them, and they lie below those that a system hands out as free.
const firstViewerPort, viewerPorts = 29200, 200

func isViewerPort(port uint16) bool {
	return firstViewerPort <= port && port < firstViewerPort+viewerPorts
}

// ListenForViewer listens on 127.0.0.1, on a port to which no sandbox is ever forwarded.
func ListenForViewer() (listener *net.TCPListener, err error) {
	err = syscall.EADDRINUSE
	for _, offset := range rand.Perm(viewerPorts) {
		port := firstViewerPort + offset
		if runtime.GOOS == "darwin" && heldOnAllAddresses(uint16(port)) {
			continue
		}
		if listener, err = net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port}); err == nil {
			break
		}
	}
	return listener, err
}
