package gateway

import (
	"context"
	"errors"
	"time"

	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/adapters/gonet"
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"
	"gvisor.dev/gvisor/pkg/waiter"
)

const (
	handshakeTimeout = 30 * time.Second
	// The guest forgets a closed socket without a word. Probes find that out.
	halfClosedProbe = 30 * time.Second

	maxWaitingWrites = 256
)

var errHandshake = errors.New("the guest gave up the connection")

// A guestConn is the gateway's end of a TCP connection with the guest.
type guestConn struct {
	*gonet.TCPConn
	endpoint tcpip.Endpoint
	// gone is done once the connection is reset, or closed and acknowledged both ways.
	gone context.Context
	// up is for what the guest sends, and down for what it is sent.
	up, down allowance

	// These are the reader's alone. unread was looked at, and is yet to be read.
	unread        []byte
	receiveBuffer int
}

// accept completes the handshake with the guest, and with it req.
func (g *Gateway) accept(ctx context.Context, req *tcp.ForwarderRequest) (*guestConn, error) {
	gone, hangUp := context.WithCancel(context.Background())
	var events waiter.Queue
	events.EventRegister(new(waiter.NewFunctionEntry(waiter.EventHUp, func(waiter.EventMask) { hangUp() })))

	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	id, returned := req.ID(), make(chan struct{})
	stop := onDone(ctx, func() { g.abortHandshake(id, returned) })
	endpoint, err := req.CreateEndpoint(&events)
	close(returned)
	stop()
	req.Complete(err != nil)
	if err != nil {
		return nil, errHandshake
	}
	if g.nic.burst != nil {
		endpoint = burstingEndpoint{endpoint, g.nic.burst}
	}
	c := &guestConn{
		TCPConn: gonet.NewTCPConn(&events, endpoint), endpoint: endpoint, gone: gone,
		up: allowance{busy: g.busyStreams, bulk: g.bulkStreams}, down: allowance{busy: g.busyStreams, bulk: g.bulkStreams},
	}
	// Setting the sizes also stops the stack from growing them without a bound for the sandbox.
	endpoint.SocketOptions().SetSendBufferSize(leanSocketBuffer, true)
	c.setReceiveBuffer(leanSocketBuffer)
	return c, nil
}

// abortHandshake interrupts CreateEndpoint, which would wait minutes for a guest
// that has gone silent. It retries, since the endpoint may not exist yet.
func (g *Gateway) abortHandshake(id stack.TransportEndpointID, returned <-chan struct{}) {
	network := header.IPv6ProtocolNumber
	if id.LocalAddress.Len() == header.IPv4AddressSize {
		network = header.IPv4ProtocolNumber
	}
	for {
		select {
		case <-returned:
			return
		case <-time.After(10 * time.Millisecond):
		}
		if endpoint := g.stack.FindTransportEndpoint(network, tcp.ProtocolNumber, id, nicID); endpoint != nil {
			endpoint.Abort()
		}
	}
}

func (c *guestConn) Read(p []byte) (int, error) {
	if len(c.unread) > 0 {
		n := copy(p, c.unread)
		c.unread = c.unread[n:]
		return n, nil
	}
	n, err := c.TCPConn.Read(p)
	c.setReceiveBuffer(c.up.add(n))
	return n, err
}

func (c *guestConn) setReceiveBuffer(size int) {
	if size > c.receiveBuffer {
		c.receiveBuffer = size
		c.endpoint.SocketOptions().SetReceiveBufferSize(int64(size), true)
	}
}

// Write lets less wait for the guest when p is small. The stack counts only
// bytes, and keeps each write in a structure far larger than a tiny one.
func (c *guestConn) Write(p []byte) (int, error) {
	c.endpoint.SocketOptions().SetSendBufferSize(int64(min(len(p)*maxWaitingWrites, c.down.add(len(p)))), false)
	return c.TCPConn.Write(p)
}

// reset frees the connection, and resets it unless it has ended.
func (c *guestConn) reset() {
	c.endpoint.Abort()
	c.endpoint.Close()
	c.up.release()
	c.down.release()
}

// awaitEnd is for a connection that the guest has closed its half of. It returns
// once the guest has acknowledged the end of ours, or has forgotten the connection.
func (c *guestConn) awaitEnd(ctx context.Context) {
	_ = c.endpoint.SetSockOpt(new(tcpip.KeepaliveIdleOption(halfClosedProbe))) // cannot fail
	c.endpoint.SocketOptions().SetKeepAlive(true)
	// Once it has had to send its FIN twice, the stack loses track of the guest's,
	// and waits for it in FIN-WAIT-2 without raising any event.
	for pause := 100 * time.Millisecond; tcp.EndpointState(c.endpoint.State()) != tcp.StateFinWait2; pause = min(2*pause, 5*time.Second) {
		select {
		case <-c.gone.Done():
			return
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}
