//go:build linux

package boot

import (
	"fmt"
	"io"
	"os"
	"time"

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
	accepted := make(chan struct{})
	defer close(accepted)
	go announce(accepted)
	return listener.Accept()
}

const anyContext = 0xffffffff

// announce tells the host that the agent listens. A failure is not fatal: the
// host hangs up at once, which may look like one, and it bounds the boot itself.
func announce(accepted <-chan struct{}) {
	const complainAt = 10
	for attempt := 1; ; attempt++ {
		ready, err := vsock.Dial(vsock.Host, guest.VsockReadyPort, nil)
		if err == nil {
			ready.Close()
			return
		}
		if attempt == complainAt {
			fmt.Fprintln(os.Stderr, "fend-agent: tell the host that the agent listens:", err)
		}
		select {
		case <-accepted:
			return
		case <-time.After(100 * time.Millisecond):
		}
	}
}
