package gatewaytest

import (
	"context"
	"io"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"
)

// An Upstream is a made-up outside world. It connects only to the loopback
// servers that its own methods start, and notes all that it is asked.
type Upstream struct {
	// Local holds the host's own addresses.
	Local []netip.Addr
	// Proxy sends all TCP through a proxy, which reaches the servers started under a name.
	Proxy bool
	// TXT is the TXT record of every name.
	TXT []string

	t       testing.TB
	mu      sync.Mutex
	names   map[string][]netip.Addr
	servers map[string]string // "tcp 192.0.2.1:80" to a real address, or to "" for silence
	asked   []string
}

// NewUpstream returns an empty world that lasts as long as the test.
func NewUpstream(t testing.TB) *Upstream {
	return &Upstream{t: t, names: map[string][]netip.Addr{}, servers: map[string]string{}}
}

// Name sets the addresses of host. With none, its lookups never return.
func (u *Upstream) Name(host string, addrs ...string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.names[host] = nil
	for _, a := range addrs {
		u.names[host] = append(u.names[host], netip.MustParseAddr(a))
	}
}

// Serve runs serve for each TCP connection to address, and then closes it.
func (u *Upstream) Serve(address string, serve func(*net.TCPConn)) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		u.t.Fatal(err)
	}
	u.route("tcp "+address, listener.Addr().String())
	var work sync.WaitGroup
	work.Go(func() {
		for conn, err := listener.AcceptTCP(); err == nil; conn, err = listener.AcceptTCP() {
			work.Go(func() {
				defer conn.Close()
				defer context.AfterFunc(u.t.Context(), func() { conn.Close() })()
				serve(conn)
			})
		}
	})
	u.t.Cleanup(func() {
		listener.Close()
		work.Wait()
	})
}

// Echo sends back whatever arrives at address, over TCP and UDP.
func (u *Upstream) Echo(address string) {
	u.Serve(address, func(c *net.TCPConn) {
		_, _ = io.CopyBuffer(struct{ io.Writer }{c}, struct{ io.Reader }{c}, make([]byte, 4096))
	})
	u.ServeUDP(address, func(data []byte) []byte { return data })
}

// ServeUDP answers each datagram to address.
func (u *Upstream) ServeUDP(address string, answer func([]byte) []byte) {
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		u.t.Fatal(err)
	}
	u.route("udp "+address, socket.LocalAddr().String())
	var work sync.WaitGroup
	work.Go(func() {
		buf := make([]byte, 1<<16)
		for n, from, err := socket.ReadFrom(buf); err == nil; n, from, err = socket.ReadFrom(buf) {
			_, _ = socket.WriteTo(answer(buf[:n]), from)
		}
	})
	u.t.Cleanup(func() {
		socket.Close()
		work.Wait()
	})
}

// Stall makes TCP connections to address wait for ever.
func (u *Upstream) Stall(address string) { u.route("tcp "+address, "") }

func (u *Upstream) route(key, target string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.servers[key] = target
}

// Asked lists what has left the gateway, such as "lookup example.test" and "tcp 192.0.2.1:80".
func (u *Upstream) Asked() []string {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clone(u.asked)
}

func (u *Upstream) note(what string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.asked = append(u.asked, what)
}

// LookupNetIP answers as [Upstream.Name] said.
func (u *Upstream) LookupNetIP(ctx context.Context, _, host string) ([]netip.Addr, error) {
	u.note("lookup " + host)
	u.mu.Lock()
	addrs, known := u.names[host]
	u.mu.Unlock()
	switch {
	case !known:
		return nil, notFound(host)
	case addrs == nil:
		<-ctx.Done()
	}
	return addrs, ctx.Err()
}

// LookupSRV finds one server for every name.
func (u *Upstream) LookupSRV(_ context.Context, _, _, name string) (string, []*net.SRV, error) {
	u.note("SRV " + name)
	return name, []*net.SRV{{Target: "db.example.test.", Port: 27017, Priority: 1, Weight: 2}}, nil
}

// LookupTXT returns u.TXT.
func (u *Upstream) LookupTXT(_ context.Context, name string) ([]string, error) {
	u.note("TXT " + name)
	if u.TXT == nil {
		return nil, notFound(name)
	}
	return u.TXT, nil
}

// LookupMX finds one server for every name.
func (u *Upstream) LookupMX(_ context.Context, name string) ([]*net.MX, error) {
	u.note("MX " + name)
	return []*net.MX{{Host: "mail.example.test.", Pref: 10}}, nil
}

// LookupNS finds one server for every name.
func (u *Upstream) LookupNS(_ context.Context, name string) ([]*net.NS, error) {
	u.note("NS " + name)
	return []*net.NS{{Host: "ns.example.test."}}, nil
}

// LookupCNAME makes every name an alias of one.
func (u *Upstream) LookupCNAME(_ context.Context, name string) (string, error) {
	u.note("CNAME " + name)
	return "real.example.test.", nil
}

// DialContext refuses an address that has no server.
func (u *Upstream) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	u.note(network + " " + address)
	return u.dial(ctx, network, address)
}

// Proxied returns u.Proxy.
func (u *Upstream) Proxied(string, uint16) bool { return u.Proxy }

// DialProxy reaches a server that was started under a name.
func (u *Upstream) DialProxy(ctx context.Context, host string, port uint16) (net.Conn, error) {
	address := net.JoinHostPort(host, strconv.Itoa(int(port)))
	u.note("proxy " + address)
	return u.dial(ctx, "tcp", address)
}

// LocalAddrs returns u.Local.
func (u *Upstream) LocalAddrs() []netip.Addr { return u.Local }

func (u *Upstream) dial(ctx context.Context, network, address string) (net.Conn, error) {
	u.mu.Lock()
	target, ok := u.servers[network+" "+address]
	u.mu.Unlock()
	switch {
	case !ok:
		return nil, syscall.ECONNREFUSED
	case target == "":
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return new(net.Dialer).DialContext(ctx, network, target)
}

func notFound(name string) error {
	return &net.DNSError{Err: "no such host", Name: name, IsNotFound: true}
}
