package fendvm

import (
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/fend-dev/fend/api/guest"
)

const (
	// How long to wait before connecting again: retryAfter if the guest refused, and
	// unansweredAfter if the attempt has not returned.
	retryAfter      = 5 * time.Millisecond
	unansweredAfter = time.Second
	// powerOffWait is how long a guest may outlive its control stream, which
	// closes shortly before an orderly power-off.
	powerOffWait = 10 * time.Second
)

// relay joins the helper's control socket to the agent. vsock cannot be closed
// in one direction, so the helper's end of input closes both. It returns once
// the VM has become unreachable.
func relay(vm VM, control io.ReadWriter) error {
	agent := connect(vm)
	hangUp := sync.OnceFunc(func() { _ = agent.Close() })
	go func() {
		_, _ = io.Copy(agent, control)
		hangUp()
	}()
	_, _ = io.Copy(control, agent)
	hangUp()
	time.Sleep(powerOffWait)
	return errors.New("the control stream closed, and the guest did not power off")
}

// connect calls the agent until it listens. The helper bounds that wait.
//
// This is the process's only vsock connection: the library closes each one's
// descriptor, and the framework later closes the same number, which a second
// connection could have by then.
func connect(vm VM) net.Conn {
	// An attempt that returns late is still used, since the agent accepts only its first connection.
	connected := make(chan net.Conn, 1)
	for {
		refused := make(chan struct{})
		go func() {
			conn, err := vm.Connect(guest.VsockPort)
			if err != nil {
				time.Sleep(retryAfter)
				close(refused)
				return
			}
			select {
			case connected <- conn:
			default:
				_ = conn.Close()
			}
		}()
		select {
		case conn := <-connected:
			return conn
		case <-refused:
		case <-time.After(unansweredAfter):
		}
	}
}
