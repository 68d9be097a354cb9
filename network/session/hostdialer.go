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
	// hostProcess is the process in the log's rows of the host's own downloads.
	hostProcess = "fend"
	// hostDialTimeout is the timeout for each address. proxiedLookupWait is short because,
	// behind a proxy, the host may not resolve names at all.
	hostDialTimeout   = 10 * time.Second
	proxiedLookupWait = time.Second

	maxHostHeaderLen = 256 << 10
	maxHostConns     = 16
)

// A hostDialer makes the host's own connections for a command. It checks, logs and
// intercepts them as the gateway does the guest's.
type hostDialer struct {
	network *Network
	// sessions judge each connection. life is ended under the network's lock.
	sessions []*Session
	life     context.Context
	// redirected is set if a registry has chosen the destinations. They then get no token.
	redirected bool
	running    sync.WaitGroup
}

func (o *hostDialer) transport() *http.Transport {
	return &http.Transport{
		DialContext:            func(_ context.Context, _, address string) (net.Conn, error) { return o.open(address, false) },
		DialTLSContext:         func(_ context.Context, _, address string) (net.Conn, error) { return o.open(address, true) },
		ResponseHeaderTimeout:  hostHeaderTimeout,
		TLSHandshakeTimeout:    hostHeaderTimeout,
		MaxResponseHeaderBytes: maxHostHeaderLen,
		MaxConnsPerHost:        maxHostConns,
		MaxIdleConnsPerHost:    maxHostConns,
	}
}

// call returns the call that the policy judges for HOST:PORT.
func (o *hostDialer) call(address string) (call netpolicy.Call, host string, err error) {
	call, err = netpolicy.ParseCall(address)
	host = call.Target()
	if call.Addr.IsLoopback() {
		call = netpolicy.Call{Host: netpolicy.Localhost, Port: call.Port}
	}
	call.Redirected = o.redirected
	return call, host, err
}

// forbids reports whether a policy blocks the host of u, whatever its addresses are.
func (o *hostDialer) forbids(u *url.URL) bool {
	call, _, _ := o.call(net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), map[string]string{"http": "80"}[u.Scheme], "443")))
	o.network.mu.Lock()
	defer o.network.mu.Unlock()
	return slices.ContainsFunc(o.sessions, func(s *Session) bool { return s.judge(call).action != netpolicy.Connect })
}

// enter reports whether a connection may still begin. If so, running counts it.
func (o *hostDialer) enter() bool {
	o.network.mu.Lock()
	defer o.network.mu.Unlock()
	if o.life.Err() != nil {
		return false
	}
	o.running.Add(1)
	return true
}

// open returns a connection to HOST:PORT, which ends with life at the latest.
func (o *hostDialer) open(address string, secure bool) (net.Conn, error) {
	call, host, err := o.call(address)
	if err != nil {
		return nil, err
	}
	if !o.enter() {
		return nil, net.ErrClosed
	}
	ctx, end := context.WithCancel(o.life)
	counted, known := &hostConn{end: end}, make(chan struct{})
	close(known)
	f := &flow{
		network: o.network, gatewayFlow: &gateway.Flow{Socket: Socket{Protocol: "tcp"}}, began: time.Now(), bytes: counted.bytes,
		candidates: o.sessions, sessions: o.sessions, judged: true, owner: Owner{Process: hostProcess}, ownerLookupDone: known,
	}
	outside, redial, err := f.connectFromHost(ctx, call)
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
		serve = func() { serveHostConn(ctx, how, secure, served, outside, redial) }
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

func serveHostConn(ctx context.Context, how *gateway.Interception, secure bool, served, outside net.Conn, redial dialFunc) {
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

// connectFromHost connects to call, if the policy permits it and its address. redial leads there again.
func (f *flow) connectFromHost(ctx context.Context, call netpolicy.Call) (_ net.Conn, redial dialFunc, err error) {
	if !f.Permit(ctx, call) {
		return nil, nil, f.blockedError()
	}
	proxied := call.Host != netpolicy.Localhost && f.upstream.Proxied(call.Target(), call.Port)
	addrs, err := f.resolveFromHost(ctx, call, proxied)
	if len(addrs) == 0 && !proxied {
		return nil, nil, cmp.Or(err, fmt.Errorf("lookup %s: no address", call.Host))
	}
	if len(addrs) > 0 {
		if addrs = f.Screen(ctx, addrs, proxied); len(addrs) == 0 {
			return nil, nil, f.blockedError()
		}
	}
	if proxied {
		addrs = []netip.Addr{{}}
	}
	for _, addr := range addrs {
		redial = func(ctx context.Context) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, hostDialTimeout)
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

func (f *flow) resolveFromHost(ctx context.Context, call netpolicy.Call, proxied bool) ([]netip.Addr, error) {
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

// blockedError returns the error for the call that has just been blocked.
func (f *flow) blockedError() error {
	f.network.mu.Lock()
	defer f.network.mu.Unlock()
	return &BlockedError{*f.refused}
}

// A hostConn counts its bytes for the log, and ends its flow when it is closed.
type hostConn struct {
	net.Conn
	end            context.CancelFunc
	sent, received atomic.Int64
}

func (c *hostConn) bytes() (sent, received int64) { return c.sent.Load(), c.received.Load() }

func (c *hostConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.received.Add(int64(n))
	return n, err
}

func (c *hostConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.sent.Add(int64(n))
	return n, err
}

func (c *hostConn) Close() error {
	defer c.end()
	return c.Conn.Close()
}
