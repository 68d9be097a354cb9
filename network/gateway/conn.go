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
	// halfClosedProbe is the keep-alive time of a half-closed connection. The guest's kernel
	// eventually drops a closed socket without sending anything, and only a probe detects
	// that.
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
	// up is for data from the guest, and down for data to the guest.
	up, down bufferQuota

	// Only the reading goroutine uses these two fields. unread holds bytes that were peeked
	// at, which the next Read returns first.
	unread        []byte
	receiveBuffer int
}

// accept completes the TCP handshake with the guest. It always completes req.
func (g *Gateway) accept(ctx context.Context, req *tcp.ForwarderRequest) (*guestConn, error) {
	gone, markGone := context.WithCancel(context.Background())
	var events waiter.Queue
	events.EventRegister(new(waiter.NewFunctionEntry(waiter.EventHUp, func(waiter.EventMask) { markGone() })))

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
	if g.nic.batch != nil {
		endpoint = batchingEndpoint{endpoint, g.nic.batch}
	}
	c := &guestConn{
		TCPConn: gonet.NewTCPConn(&events, endpoint), endpoint: endpoint, gone: gone,
		up: bufferQuota{busy: g.busyStreams, bulk: g.bulkStreams}, down: bufferQuota{busy: g.busyStreams, bulk: g.bulkStreams},
	}
	// Fixed sizes turn off the stack's auto-tuning, which has no limit per sandbox.
	endpoint.SocketOptions().SetSendBufferSize(smallSocketBuffer, true)
	c.setReceiveBuffer(smallSocketBuffer)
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

// Write shrinks the send buffer when p is small, so that at most maxWaitingWrites writes are
// queued. The stack counts only payload bytes, but each tiny write costs it far more memory
// than that.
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

// awaitEnd waits, after the guest has closed its half of the connection, until the guest
// acknowledges the gateway's FIN or drops the connection.
func (c *guestConn) awaitEnd(ctx context.Context) {
	_ = c.endpoint.SetSockOpt(new(tcpip.KeepaliveIdleOption(halfClosedProbe))) // cannot fail
	c.endpoint.SocketOptions().SetKeepAlive(true)
	// Poll the state: after retransmitting its FIN, the stack loses track of the guest's FIN,
	// and stays in FIN-WAIT-2 without raising any event.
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
