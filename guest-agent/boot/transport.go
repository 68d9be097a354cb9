//go:build linux

package boot

import (
	"io"
	"os"

	"github.com/mdlayher/vsock"

	"github.com/fend-dev/fend/api/guest"
)

func openSerial() (io.ReadWriteCloser, error) {
	name, err := findDevice("/sys/class/virtio-ports/*/name", guest.ControlPort)
	if err != nil {
		return nil, err
	}
	return os.OpenFile(devicesDir+"/"+name, os.O_RDWR, 0)
}

// acceptVsock takes one connection and stops listening. No command has run yet,
// so that connection can only be the host's.
func acceptVsock() (io.ReadWriteCloser, error) {
	// Not vsock.Listen, which wants /dev/vsock.
	listener, err := vsock.ListenContextID(anyContext, guest.VsockPort, nil)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	return listener.Accept()
}

const anyContext = 0xffffffff
