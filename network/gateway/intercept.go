package gateway

import (
	"context"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/netpolicy"
)

// firstConnLifetime is how long the connection that was dialled for a flow may stay unused
// before it is replaced. Servers close idle connections.
const firstConnLifetime = 5 * time.Second

// An Interceptor is a [Supervisor] that serves some TCP connections itself.
type Interceptor interface {
	// Intercept is called once the destination is connected. If it returns nil, the flow is
	// spliced: its bytes are copied unchanged.
	Intercept(call netpolicy.Call) *Interception
}

// An Interception serves a connection in place of copying its bytes.
type Interception struct {
	// Choose, unless nil, is called once either side has sent its first byte. It may wait
	// until ctx is done.
	Choose func(ctx context.Context, first Opening) Handling
	// Serve closes guest and all that it dials, and returns once ctx is done. dial
	// leads to the address that was permitted, and may be called concurrently.
	Serve func(ctx context.Context, guest net.Conn, dial func(context.Context) (net.Conn, error))
}

// An Opening is how a connection begins, going by its first byte.
type Opening uint8

// The openings. OpensOther includes protocols in which the server sends first, such as SMTP.
const (
	OpensOther Opening = iota
	OpensTLS
	OpensHTTP
	// OpensNever means that the connection ended before either side sent anything.
	OpensNever
)

// A Handling says what to do with an intercepted flow.
type Handling uint8

// The handlings.
const (
	Reset Handling = iota
	Serve
	Splice
)

// serveFlow serves a connected flow until it ends, and closes both connections.
func (g *Gateway) serveFlow(f *Flow, call netpolicy.Call, guestSide *guestConn, serverSide net.Conn) {
	var how *Interception
	if interceptor, ok := f.supervisor.(Interceptor); ok {
		how = interceptor.Intercept(call)
	}
	handling := Splice
	if how != nil && how.Choose != nil {
		handling = how.Choose(f.ctx, g.sniffOpening(f, guestSide, serverSide))
	} else if how != nil {
		handling = Serve
	}
	if handling == Splice {
		g.splice(f, call, guestSide, serverSide)
		return
	}
	defer guestSide.reset()
	dialer := &redialer{flow: f, call: call, upstream: f.supervisor.Upstream(), since: time.Now()}
	dialer.firstConn.Store(&serverSide)
	defer dialer.closeFirstConn()
	if handling == Reset {
		return
	}
	if !g.intercepted.tryAcquire() {
		f.supervisor.Refused(f.ctx, call, tooMany(g.limits.intercepted, facts.InterceptedConnections))
		return
	}
	defer g.intercepted.release()
	defer onDone(f.ctx, guestSide.reset)()

	how.Serve(f.ctx, servedConn{guestSide, f}, dialer.dial)
	// Wait before the deferred reset, which would discard the undelivered end of the last response.
	ctx, cancel := context.WithTimeout(f.ownerAlive, halfClosedProbe)
	defer cancel()
	guestSide.awaitEnd(ctx)
}

// sniffOpening waits for the first byte from either side, and classifies it. The byte is
// still delivered.
func (g *Gateway) sniffOpening(f *Flow, guestSide *guestConn, serverSide net.Conn) Opening {
	interrupt := func(conns ...net.Conn) {
		for _, conn := range conns {
			_ = conn.SetReadDeadline(time.Now()) // a closed connection has no read to interrupt
		}
	}
	stop := onDone(f.ctx, func() { interrupt(guestSide, serverSide) })
	banner := make(chan []byte)
	g.spawn(func() {
		first := make([]byte, 1)
		n, _ := serverSide.Read(first) // the splice meets the same error
		interrupt(guestSide)
		banner <- first[:n]
	})
	first := make([]byte, 1)
	n, _ := guestSide.Read(first) // the splice meets the same error
	interrupt(serverSide)
	said := <-banner
	stop()
	_, _ = guestSide.SetReadDeadline(time.Time{}), serverSide.SetReadDeadline(time.Time{})
	guestSide.unread = first[:n]
	switch {
	case len(said) > 0:
		_, _ = countingWriter{guestSide, &f.received}.Write(said) // the splice meets the same error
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
	flow      *Flow
	call      netpolicy.Call
	upstream  Upstream
	firstConn atomic.Pointer[net.Conn]
	since     time.Time
}

func (r *redialer) dial(ctx context.Context) (net.Conn, error) {
	if time.Since(r.since) > firstConnLifetime {
		r.closeFirstConn()
	}
	if conn := r.firstConn.Swap(nil); conn != nil {
		return *conn, nil
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if !r.flow.dialled.IsValid() {
		return r.upstream.DialProxy(ctx, r.call.Target(), r.call.Port)
	}
	return r.upstream.DialContext(ctx, "tcp", netip.AddrPortFrom(r.flow.dialled, r.call.Port).String())
}

func (r *redialer) closeFirstConn() {
	if conn := r.firstConn.Swap(nil); conn != nil {
		(*conn).Close()
	}
}
