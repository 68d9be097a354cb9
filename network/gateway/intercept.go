package gateway

import (
	"context"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/fend-dev/fend/netpolicy"
)

// spareLifetime is how long a server is trusted to keep a silent connection.
const spareLifetime = 5 * time.Second

// An Interceptor is a [Supervisor] that serves some TCP connections itself.
type Interceptor interface {
	// Intercept is asked once the destination is connected. Nil has the flow spliced.
	Intercept(call netpolicy.Call) *Interception
}

// An Interception takes the place of a splice.
type Interception struct {
	// Choose, unless nil, is asked once either side has spoken. It may wait until ctx is done.
	Choose func(ctx context.Context, first Opening) Handling
	// Serve closes guest and all that it dials, and returns once ctx is done. dial
	// leads to the address that was permitted, and may be called concurrently.
	Serve func(ctx context.Context, guest net.Conn, dial func(context.Context) (net.Conn, error))
}

// An Opening is how a connection begins, going by its first byte.
type Opening uint8

// The openings. OpensOther takes in a server that speaks first.
const (
	OpensOther Opening = iota
	OpensTLS
	OpensHTTP
	// OpensNever is for a connection that ended before either side spoke.
	OpensNever
)

// A Handling is what becomes of an intercepted flow.
type Handling uint8

// The handlings.
const (
	Reset Handling = iota
	Serve
	Splice
)

// carry serves a connected flow until it ends, and closes both connections.
func (g *Gateway) carry(f *Flow, call netpolicy.Call, inside *guestConn, outside net.Conn) {
	var how *Interception
	if interceptor, ok := f.supervisor.(Interceptor); ok {
		how = interceptor.Intercept(call)
	}
	handling := Splice
	if how != nil && how.Choose != nil {
		handling = how.Choose(f.ctx, g.opening(f, inside, outside))
	} else if how != nil {
		handling = Serve
	}
	if handling == Splice {
		g.splice(f, call, inside, outside)
		return
	}
	defer inside.reset()
	dialer := &redialer{flow: f, call: call, upstream: f.supervisor.Upstream(), since: time.Now()}
	dialer.spare.Store(&outside)
	defer dialer.dropSpare()
	if handling == Reset {
		return
	}
	if !g.intercepted.tryTake() {
		f.supervisor.Refused(f.ctx, call, tooMany(g.limits.intercepted, "connections to registries and to hosts that have a secret or a read-only rule"))
		return
	}
	defer g.intercepted.give()
	defer onDone(f.ctx, inside.reset)()

	how.Serve(f.ctx, servedConn{inside, f}, dialer.dial)
	// A reset would take back the end of the last answer.
	ctx, cancel := context.WithTimeout(f.owned, halfClosedProbe)
	defer cancel()
	inside.awaitEnd(ctx)
}

// opening waits for either side to speak. What it reads is not lost.
func (g *Gateway) opening(f *Flow, inside *guestConn, outside net.Conn) Opening {
	interrupt := func(conns ...net.Conn) {
		for _, conn := range conns {
			_ = conn.SetReadDeadline(time.Now()) // a closed connection has no read to interrupt
		}
	}
	stop := onDone(f.ctx, func() { interrupt(inside, outside) })
	banner := make(chan []byte)
	g.spawn(func() {
		first := make([]byte, 1)
		n, _ := outside.Read(first) // the splice meets the same error
		interrupt(inside)
		banner <- first[:n]
	})
	first := make([]byte, 1)
	n, _ := inside.Read(first) // as above
	interrupt(outside)
	said := <-banner
	stop()
	_, _ = inside.SetReadDeadline(time.Time{}), outside.SetReadDeadline(time.Time{})
	inside.unread = first[:n]
	switch {
	case len(said) > 0:
		_, _ = counted{inside, &f.received}.Write(said) // as above
	case n == 0:
		return OpensNever
	case first[0] == recordHandshake:
		return OpensTLS
	case 'A' <= first[0] && first[0] <= 'Z':
		return OpensHTTP
	}
	return OpensOther
}

// A servedConn counts the guest's bytes.
type servedConn struct {
	*guestConn
	flow *Flow
}

func (c servedConn) Read(p []byte) (int, error) {
	n, err := c.guestConn.Read(p)
	c.flow.sent.Add(int64(n))
	return n, err
}

func (c servedConn) Write(p []byte) (int, error) {
	n, err := c.guestConn.Write(p)
	c.flow.received.Add(int64(n))
	return n, err
}

// A redialer hands out the flow's own connection first, and then new ones.
type redialer struct {
	flow     *Flow
	call     netpolicy.Call
	upstream Upstream
	spare    atomic.Pointer[net.Conn]
	since    time.Time
}

func (r *redialer) dial(ctx context.Context) (net.Conn, error) {
	if time.Since(r.since) > spareLifetime {
		r.dropSpare()
	}
	if conn := r.spare.Swap(nil); conn != nil {
		return *conn, nil
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if !r.flow.dialled.IsValid() {
		return r.upstream.DialProxy(ctx, r.call.Target(), r.call.Port)
	}
	return r.upstream.DialContext(ctx, "tcp", netip.AddrPortFrom(r.flow.dialled, r.call.Port).String())
}

func (r *redialer) dropSpare() {
	if conn := r.spare.Swap(nil); conn != nil {
		(*conn).Close()
	}
}
