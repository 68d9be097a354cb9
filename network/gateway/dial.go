package gateway

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"time"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/netpolicy"
)

const (
	dialTimeout = 30 * time.Second
	// attemptDelay is how long one address is tried before the next is tried too (RFC 8305).
	attemptDelay = 250 * time.Millisecond
)

var loopbacks = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}

// A destination is the host that the guest meant by the address that it dialled.
type destination struct {
	call netpolicy.Call
	// name is set for a call by name. The caller must release it to the nameTable.
	name *name
	// internal marks an address that leads nowhere outside the sandbox: a link's own address,
	// or a synthetic one that no name has.
	internal bool
}

func (g *Gateway) destinationOf(remote netip.AddrPort) destination {
	addr, port := remote.Addr(), remote.Port()
	if addr == guest.HostLoopback {
		return destination{call: netpolicy.Call{Host: netpolicy.Localhost, Port: port}}
	}
	if n := g.names.acquire(addr); n != nil {
		return destination{call: netpolicy.Call{Host: n.text, Port: port}, name: n}
	}
	_, isLink := guest.LinkOf(addr)
	return destination{call: netpolicy.Call{Addr: addr, Port: port}, internal: isLink || syntheticRange.Contains(addr)}
}

// connect dials the server for f, if f's supervisor permits it.
func (g *Gateway) connect(ctx context.Context, f *Flow, d destination) (net.Conn, error) {
	if d.internal {
		f.supervisor.Refused(ctx, d.call, Refusal{Reason: reasonInternal})
		return nil, errBlocked
	}
	if !f.supervisor.Permit(ctx, d.call) {
		return nil, errBlocked
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()

	dial := g.dialDirect
	if f.Protocol == "tcp" && d.call.Host != netpolicy.Localhost && f.supervisor.Upstream().Proxied(d.call.Target(), d.call.Port) {
		dial = g.dialProxied
	}
	conn, addr, err := dial(ctx, f, d)
	if err != nil {
		return nil, err
	}
	f.dialled = addr
	f.supervisor.Opened(ctx, addr)
	return conn, nil
}

func (g *Gateway) dialProxied(ctx context.Context, f *Flow, d destination) (net.Conn, netip.Addr, error) {
	up := f.supervisor.Upstream()
	if d.name != nil {
		if addrs := g.resolveIfQuick(ctx, up, d.name); len(addrs) > 0 && len(f.supervisor.Screen(ctx, addrs, true)) == 0 {
			return nil, netip.Addr{}, errBlocked
		}
	}
	conn, err := up.DialProxy(ctx, d.call.Target(), d.call.Port)
	return conn, netip.Addr{}, err
}

func (g *Gateway) dialDirect(ctx context.Context, f *Flow, d destination) (net.Conn, netip.Addr, error) {
	up := f.supervisor.Upstream()
	addrs := []netip.Addr{d.call.Addr}
	switch {
	case d.name != nil:
		var err error
		if addrs, err = g.resolve(ctx, up, d.name); err != nil {
			return nil, netip.Addr{}, err
		}
	case d.call.Host == netpolicy.Localhost:
		addrs = loopbacks
	}
	if addrs = f.supervisor.Screen(ctx, addrs, false); len(addrs) == 0 {
		return nil, netip.Addr{}, errBlocked
	}
	return g.dialFirst(ctx, alternateFamilies(addrs), func(ctx context.Context, a netip.Addr) (net.Conn, error) {
		return up.DialContext(ctx, f.Protocol, netip.AddrPortFrom(a, d.call.Port).String())
	})
}

// dialFirst returns a connection to the first of addrs that answers ("Happy Eyeballs"). Each
// address is tried once the one before it has failed, or after attemptDelay.
func (g *Gateway) dialFirst(ctx context.Context, addrs []netip.Addr, dial func(context.Context, netip.Addr) (net.Conn, error)) (net.Conn, netip.Addr, error) {
	type result struct {
		conn net.Conn
		addr netip.Addr
		err  error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan result)
	var firstErr error
	for running := 0; running > 0 || len(addrs) > 0; {
		if extra := running > 0; len(addrs) > 0 && (!extra || g.extraDials.tryAcquire()) {
			addr := addrs[0]
			addrs, running = addrs[1:], running+1
			g.spawn(func() {
				conn, err := dial(ctx, addr)
				if extra {
					g.extraDials.release()
				}
				select {
				case results <- result{conn, addr, err}:
				case <-ctx.Done():
					if err == nil {
						conn.Close()
					}
				}
			})
		}
		var next <-chan time.Time
		if len(addrs) > 0 {
			next = time.After(attemptDelay)
		}
		select {
		case r := <-results:
			if r.err == nil {
				return r.conn, r.addr, nil
			}
			firstErr, running = cmp.Or(firstErr, r.err), running-1
		case <-next:
		case <-ctx.Done():
			return nil, netip.Addr{}, ctx.Err()
		}
	}
	return nil, netip.Addr{}, firstErr
}

// alternateFamilies keeps the resolver's order within IPv4 and IPv6, so that a
// family without a route costs one attempt.
func alternateFamilies(addrs []netip.Addr) []netip.Addr {
	var preferred, other []netip.Addr
	for _, a := range addrs {
		if a.Is4() == addrs[0].Is4() {
			preferred = append(preferred, a)
		} else {
			other = append(other, a)
		}
	}
	out := make([]netip.Addr, 0, len(addrs))
	for i := range max(len(preferred), len(other)) {
		if i < len(preferred) {
			out = append(out, preferred[i])
		}
		if i < len(other) {
			out = append(out, other[i])
		}
	}
	return out
}
