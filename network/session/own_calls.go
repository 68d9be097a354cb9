package session

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fend-dev/fend/internal/panics"
	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/network/gateway"
)

const (
	// ownProcess is the process in the log's rows of the host's own downloads.
	ownProcess = "fend"
	// ownDialTimeout is for each address. Behind a proxy, the host may not resolve names at all.
	ownDialTimeout    = 10 * time.Second
	proxiedLookupWait = time.Second

	maxOwnHeaderLen = 256 << 10
	maxOwnConns     = 16
)

// ownCalls does for the host's own connections what the gateway does for the guest's.
type ownCalls struct {
	network *Network
	// sessions judge each connection. life is ended under the network's lock.
	sessions []*Session
	life     context.Context
	// redirected is set if a registry has chosen the destinations. They then get no token.
	redirected bool
	running    sync.WaitGroup
}

func (o *ownCalls) transport() *http.Transport {
	return &http.Transport{
		DialContext:            func(_ context.Context, _, address string) (net.Conn, error) { return o.open(address, false) },
		DialTLSContext:         func(_ context.Context, _, address string) (net.Conn, error) { return o.open(address, true) },
		ResponseHeaderTimeout:  ownHeaderTimeout,
		TLSHandshakeTimeout:    ownHeaderTimeout,
		MaxResponseHeaderBytes: maxOwnHeaderLen,
		MaxConnsPerHost:        maxOwnConns,
		MaxIdleConnsPerHost:    maxOwnConns,
	}
}

// call returns the call that the policy judges for HOST:PORT.
func (o *ownCalls) call(address string) (call netpolicy.Call, host string, err error) {
	call, err = netpolicy.ParseCall(address)
	host = call.Target()
	if call.Addr.IsLoopback() {
		call = netpolicy.Call{Host: netpolicy.Localhost, Port: call.Port}
	}
	call.Redirected = o.redirected
	return call, host, err
}

// forbids reports whether a policy blocks the host of u, whatever its addresses are.
func (o *ownCalls) forbids(u *url.URL) bool {
	call, _, _ := o.call(net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), map[string]string{"http": "80"}[u.Scheme], "443")))
	o.network.mu.Lock()
	defer o.network.mu.Unlock()
	return slices.ContainsFunc(o.sessions, func(s *Session) bool { return s.judge(call).action != netpolicy.Connect })
}

// enter reports whether a connection may still begin. If so, running counts it.
func (o *ownCalls) enter() bool {
	o.network.mu.Lock()
	defer o.network.mu.Unlock()
	if o.life.Err() != nil {
		return false
	}
	o.running.Add(1)
	return true
}

// open returns a connection to HOST:PORT, which ends with life at the latest.
func (o *ownCalls) open(address string, secure bool) (net.Conn, error) {
	call, host, err := o.call(address)
	if err != nil {
		return nil, err
	}
	if !o.enter() {
		return nil, net.ErrClosed
	}
	ctx, end := context.WithCancel(o.life)
	counted, known := &ownConn{end: end}, make(chan struct{})
	close(known)
	f := &flow{
		network: o.network, wire: &gateway.Flow{Socket: Socket{Protocol: "tcp"}}, began: time.Now(), bytes: counted.bytes,
		candidates: o.sessions, sessions: o.sessions, judged: true, owner: Owner{Process: ownProcess}, searchOver: known,
	}
	outside, redial, err := f.connectOwn(ctx, call)
	if err != nil {
		end()
		f.Closed(err)
		o.running.Done()
		return nil, err
	}

	counted.Conn = outside
	roots, serve := o.sessions[0].command.Roots(), func() { <-ctx.Done() }
	var how *gateway.Interception
	if !o.redirected {
		how = f.Intercept(call)
	}
	if how != nil {
		var served net.Conn
		counted.Conn, served = net.Pipe()
		roots = x509.NewCertPool()
		roots.AppendCertsFromPEM(o.network.CA())
		serve = func() { serveOwn(ctx, how, secure, served, outside, redial) }
	}
	go func() {
		defer o.running.Done()
		defer panics.Recover(o.network.ctx)
		serve()
		outside.Close()
		f.Closed(nil)
	}()
	if secure {
		return tls.Client(counted, &tls.Config{ServerName: host, RootCAs: roots}), nil
	}
	return counted, nil
}

type dialFunc = func(context.Context) (net.Conn, error)

func serveOwn(ctx context.Context, how *gateway.Interception, secure bool, served, outside net.Conn, redial dialFunc) {
	defer served.Close()
	first := gateway.OpensHTTP
	if secure {
		first = gateway.OpensTLS
	}
	if how.Choose != nil && how.Choose(ctx, first) != gateway.Serve {
		return
	}
	var used atomic.Bool
	how.Serve(ctx, served, func(ctx context.Context) (net.Conn, error) {
		if used.Swap(true) {
			return redial(ctx)
		}
		return outside, nil
	})
}

// connectOwn connects to call, if the policy permits it and its address. redial leads there again.
func (f *flow) connectOwn(ctx context.Context, call netpolicy.Call) (_ net.Conn, redial dialFunc, err error) {
	if !f.Permit(ctx, call) {
		return nil, nil, f.ownRefusal()
	}
	proxied := call.Host != netpolicy.Localhost && f.upstream.Proxied(call.Target(), call.Port)
	addrs, err := f.resolveOwn(ctx, call, proxied)
	if len(addrs) == 0 && !proxied {
		return nil, nil, cmp.Or(err, fmt.Errorf("lookup %s: no address", call.Host))
	}
	if len(addrs) > 0 {
		if addrs = f.Screen(ctx, addrs, proxied); len(addrs) == 0 {
			return nil, nil, f.ownRefusal()
		}
	}
	if proxied {
		addrs = []netip.Addr{{}}
	}
	for _, addr := range addrs {
		redial = func(ctx context.Context) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, ownDialTimeout)
			defer cancel()
			if proxied {
				return f.upstream.DialProxy(ctx, call.Target(), call.Port)
			}
			return f.upstream.DialContext(ctx, "tcp", netip.AddrPortFrom(addr, call.Port).String())
		}
		var conn net.Conn
		if conn, err = redial(ctx); err == nil {
			f.Opened(ctx, addr)
			return conn, redial, nil
		}
	}
	return nil, nil, err
}

func (f *flow) resolveOwn(ctx context.Context, call netpolicy.Call, proxied bool) ([]netip.Addr, error) {
	switch {
	case call.Host == netpolicy.Localhost:
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}, nil
	case call.Host == "":
		return []netip.Addr{call.Addr}, nil
	case proxied:
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, proxiedLookupWait)
		defer cancel()
	}
	addrs, err := f.upstream.LookupNetIP(ctx, "ip", call.Host)
	for i, addr := range addrs {
		addrs[i] = addr.Unmap()
	}
	return addrs, err
}

// ownRefusal describes the call that has just been blocked.
func (f *flow) ownRefusal() error {
	f.network.mu.Lock()
	defer f.network.mu.Unlock()
	return &BlockedError{*f.refused}
}

// An ownConn counts its bytes for the log, and ends its flow when it is closed.
type ownConn struct {
	net.Conn
	end            context.CancelFunc
	sent, received atomic.Int64
}

func (c *ownConn) bytes() (sent, received int64) { return c.sent.Load(), c.received.Load() }

func (c *ownConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.received.Add(int64(n))
	return n, err
}

func (c *ownConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.sent.Add(int64(n))
	return n, err
}

func (c *ownConn) Close() error {
	defer c.end()
	return c.Conn.Close()
}
