//go:build linux

package mocknet

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/e2e/harness"
)

// EchoPort is where every server sends back what it gets, over TCP and UDP.
const EchoPort = 7

// A Server has HTTP on port 80, HTTPS on 443 and an echo on [EchoPort], at two
// addresses. Any path that has no handler answers "ok". It stops when the test ends.
type Server struct {
	// Name resolves to both addresses.
	Name       string
	IPv4, IPv6 netip.Addr

	mux      http.ServeMux
	handler  atomic.Pointer[http.HandlerFunc]
	contacts atomic.Int64
	received record[byte]
	requests record[Request]
}

// A Request is an HTTP request as it arrived.
type Request struct {
	From   netip.Addr
	TLS    bool
	Method string
	Host   string
	// URI is the path with its query.
	URI    string
	Header http.Header
	Body   string
}

// NewServer starts a server on public addresses, with a name from [NewName].
func NewServer(t *testing.T, label string) *Server {
	t.Helper()
	return newServer(t, NewName(label), lease(t, publicIPv4, publicIPv6))
}

// NewPrivateServer is [NewServer] on private addresses.
func NewPrivateServer(t *testing.T, label string) *Server {
	t.Helper()
	return newServer(t, NewName(label), lease(t, privateIPv4, privateIPv6))
}

func newServer(t *testing.T, name string, addrs []netip.Addr) *Server {
	t.Helper()
	s := &Server{Name: name, IPv4: addrs[0], IPv6: addrs[1]}
	Resolve(t, name, addrs...)
	for _, addr := range addrs {
		serveHTTP(t, s, s.listen(t, addr, 80))
		serveHTTP(t, s, tls.NewListener(s.listen(t, addr, 443), &tls.Config{GetCertificate: certificateFor, NextProtos: []string{"h2", "http/1.1"}}))
		s.serveUDP(t, addr, EchoPort)
	}
	s.ServeTCP(t, EchoPort, func(conn net.Conn) { _, _ = io.Copy(conn, conn) })
	return s
}

// Handle serves a pattern of [http.ServeMux].
func (s *Server) Handle(pattern string, handler http.HandlerFunc) { s.mux.Handle(pattern, handler) }

// ServeHTTP records the request, and answers it.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	from, _ := netip.ParseAddrPort(r.RemoteAddr)
	s.requests.add(Request{from.Addr(), r.TLS != nil, r.Method, r.Host, r.RequestURI, r.Header.Clone(), string(body)})
	if _, pattern := s.mux.Handler(r); pattern != "" {
		s.mux.ServeHTTP(w, r)
	} else if handler := s.handler.Load(); handler != nil {
		(*handler)(w, r)
	} else {
		fmt.Fprint(w, "ok")
	}
}

// Requests returns the HTTP requests so far.
func (s *Server) Requests() []Request { return s.requests.all() }

// Contacts counts the connections and datagrams so far, on all ports.
func (s *Server) Contacts() int { return int(s.contacts.Load()) }

// Received returns all bytes so far, on all ports, as they were on the wire.
func (s *Server) Received() string { return string(s.received.all()) }

// ServeTCP calls serve for each connection to one more port, and then closes it.
func (s *Server) ServeTCP(t *testing.T, port uint16, serve func(net.Conn)) {
	t.Helper()
	for _, addr := range []netip.Addr{s.IPv4, s.IPv6} {
		listener := s.listen(t, addr, port)
		go func() {
			for {
				conn, err := listener.Accept()
				if err != nil {
					return
				}
				go func() {
					defer conn.Close()
					serve(conn)
				}()
			}
		}()
	}
}

// EchoUDP makes one more port send datagrams back.
func (s *Server) EchoUDP(t *testing.T, port uint16) {
	t.Helper()
	s.serveUDP(t, s.IPv4, port)
	s.serveUDP(t, s.IPv6, port)
}

// Stall makes connections to a port of the IPv4 address wait for ever, all but the first.
func (s *Server) Stall(t *testing.T, port uint16) {
	t.Helper()
	raw, err := s.listen(t, s.IPv4, port).SyscallConn()
	harness.Check(t, err)
	harness.Check(t, raw.Control(func(fd uintptr) { err = unix.Listen(int(fd), 0) }))
	harness.Check(t, err)
}

// ServeOnHost serves HTTP on an address of fend's own host too, and returns the port.
func (s *Server) ServeOnHost(t *testing.T, addr netip.Addr) uint16 {
	t.Helper()
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(addr, 0)))
	harness.Check(t, err)
	serveHTTP(t, s, recordingListener{listener, s})
	return netip.MustParseAddrPort(listener.Addr().String()).Port()
}

func serveHTTP(t *testing.T, handler http.Handler, listener net.Listener) {
	server := &http.Server{Handler: handler, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)} //nolint:gosec // a test may hold a connection open
	go server.Serve(listener)                                                                                   //nolint:errcheck // it ends when it is closed
	t.Cleanup(func() {
		server.Close()
		listener.Close()
	})
}

func (s *Server) listen(t *testing.T, addr netip.Addr, port uint16) recordingListener {
	t.Helper()
	var listener *net.TCPListener
	harness.Check(t, inside(func() (err error) {
		listener, err = net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(addr, port)))
		return err
	}))
	t.Cleanup(func() { listener.Close() })
	return recordingListener{listener, s}
}

func (s *Server) serveUDP(t *testing.T, addr netip.Addr, port uint16) {
	t.Helper()
	var conn *net.UDPConn
	harness.Check(t, inside(func() (err error) {
		conn, err = net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(addr, port)))
		return err
	}))
	t.Cleanup(func() { conn.Close() })
	go func() {
		for buf := make([]byte, 1<<16); ; {
			n, from, err := conn.ReadFrom(buf)
			if err != nil {
				return
			}
			s.contacts.Add(1)
			s.received.add(buf[:n]...)
			_, _ = conn.WriteTo(buf[:n], from)
		}
	}()
}

type recordingListener struct {
	*net.TCPListener
	server *Server
}

func (l recordingListener) Accept() (net.Conn, error) {
	conn, err := l.TCPListener.Accept()
	if err != nil {
		return nil, err
	}
	l.server.contacts.Add(1)
	return recordingConn{conn, l.server}, nil
}

type recordingConn struct {
	net.Conn
	server *Server
}

func (c recordingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.server.received.add(p[:n]...)
	return n, err
}
