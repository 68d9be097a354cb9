package fendvm

import (
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/fend-dev/fend/api/guest"
)

const (
	connectWait     = 15 * time.Second
	connectAttempts = 6
	// powerOffWait is how long a guest may outlive its control stream, which
	// closes shortly before an orderly power-off.
	powerOffWait = 10 * time.Second
)

// awaitAgent returns a channel that is closed when the agent says that it
// listens. It must precede the VM's start, or that call could be refused.
func awaitAgent(vm VM) (<-chan struct{}, error) {
	listener, err := vm.Listen(guest.VsockReadyPort)
	if err != nil {
		return nil, fmt.Errorf("listen for the agent: %w", err)
	}
	ready := make(chan struct{})
	announce := sync.OnceFunc(func() { close(ready) })
	// The framework accepts every call, each with a descriptor, whether or not
	// anyone asks for it. So this goes on until the process exits.
	go func() {
		for {
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				time.Sleep(10 * time.Millisecond) // the error is one call's; do not spin if it lasts
				continue
			}
			_ = conn.Close()
			announce()
		}
	}()
	return ready, nil
}

// relay joins the helper's control socket to the agent. vsock cannot be closed
// in one direction, so the helper's end of input closes both. It returns once
// the VM has become unreachable.
func relay(vm VM, control io.ReadWriter) error {
	agent, err := connect(vm)
	if err != nil {
		return fmt.Errorf("connect to the agent: %w", err)
	}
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

// connect never has two calls under way: the agent takes only its first
// connection, which would be lost if it were a late one.
func connect(vm VM) (net.Conn, error) {
	type result struct {
		conn net.Conn
		err  error
	}
	results, abandoned := make(chan result), make(chan struct{})
	defer close(abandoned)
	go func() {
		conn, err := vm.Connect(guest.VsockPort)
		for attempt := 1; err != nil && attempt < connectAttempts; attempt++ {
			time.Sleep(20 * time.Millisecond << attempt)
			conn, err = vm.Connect(guest.VsockPort)
		}
		select {
		case results <- result{conn, err}:
		case <-abandoned:
			if err == nil {
				_ = conn.Close()
			}
		}
	}()
	select {
	case r := <-results:
		return r.conn, r.err
	case <-time.After(connectWait):
		return nil, fmt.Errorf("no answer in %v", connectWait)
	}
}
