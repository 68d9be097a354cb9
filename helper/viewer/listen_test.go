package viewer

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
)

// The end-to-end tests show that other processes are served.
func TestViewerDropsTheHelpersOwnConnections(t *testing.T) {
	listener, err := listenForBrowsers()
	if err != nil {
		t.Fatal(err)
	}
	accepted := make(chan error)
	go func() {
		conn, err := listener.Accept()
		if err == nil {
			conn.Close()
		}
		accepted <- err
	}()
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_, _ = io.Copy(io.Discard, conn) // until it is closed
	listener.Close()
	if err := <-accepted; !errors.Is(err, net.ErrClosed) {
		t.Errorf("process %d accepted its own connection: %v", os.Getpid(), err)
	}
}
