package inject

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

const (
	host   = "api.example.test"
	site   = "https://" + host
	secret = `s3cr/et+"Välue"=0123456789`
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func poolOf(a *authority) *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(a.cert)
	return pool
}

// A list is a slice that goroutines share.
type list[T any] struct {
	mu    sync.Mutex
	items []T
}

func (l *list[T]) add(item T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.items = append(l.items, item)
}

func (l *list[T]) all() []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.items)
}

// A rig is a server, and an injector before it that knows one placeholder.
type rig struct {
	t           *testing.T
	in          *Injector
	target      Target
	placeholder string
	guestH2     bool

	received list[*http.Request]
	failures list[error]
	dials    atomic.Int32
	open     atomic.Int32
	// served gets what each Serve returns.
	served chan error
	addr   func() string
	stop   context.CancelFunc
}

type countedConn struct {
	*net.TCPConn
	closed func()
}

func (c countedConn) Close() error {
	c.closed()
	return c.TCPConn.Close()
}

func newRig(t *testing.T, guestH2, serverH2 bool, handler http.HandlerFunc) *rig {
	g := &rig{t: t, in: must(New()), placeholder: string(NewPlaceholder()), guestH2: guestH2, served: make(chan error, 1000)}
	public := must(newAuthority())
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g.received.add(r.Clone(t.Context()))
		handler(w, r)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.EnableHTTP2 = serverH2
	server.TLS = &tls.Config{Certificates: []tls.Certificate{*must(public.leaf(host))}}
	server.StartTLS()
	t.Cleanup(server.Close)
	g.target = Target{
		Host: host, Port: 443, Roots: poolOf(public), Failed: g.failures.add, Dial: g.dialer(server),
		Resolve: func(_ context.Context, p Placeholder) (Value, error) {
			if string(p) != g.placeholder {
				return Value{}, ErrUnknown
			}
			return NewValue(secret)
		},
	}

	ctx, stop := context.WithCancel(t.Context())
	g.stop = stop
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	var work sync.WaitGroup
	// The test may change the target until it first connects.
	g.addr = sync.OnceValue(func() string {
		target := g.target
		work.Go(func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				work.Go(func() { g.served <- g.in.Serve(ctx, conn, target) })
			}
		})
		return listener.Addr().String()
	})
	t.Cleanup(func() {
		listener.Close()
		work.Wait()
		if n := g.open.Load(); n != 0 {
			t.Errorf("%d connections to the server outlasted Serve", n)
		}
	})
	return g
}

func (g *rig) dialer(server *httptest.Server) func(context.Context) (net.Conn, error) {
	return func(ctx context.Context) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", server.Listener.Addr().String())
		if err != nil {
			return nil, err
		}
		g.dials.Add(1)
		g.open.Add(1)
		return countedConn{conn.(*net.TCPConn), sync.OnceFunc(func() { g.open.Add(-1) })}, nil
	}
}

// eachProtocol runs test with each version of HTTP on each side.
func eachProtocol(t *testing.T, test func(t *testing.T, start func(http.HandlerFunc) *rig)) {
	for _, guest := range []int{1, 2} {
		for _, server := range []int{1, 2} {
			t.Run(fmt.Sprintf("h%d-to-h%d", guest, server), func(t *testing.T) {
				test(t, func(h http.HandlerFunc) *rig { return newRig(t, guest == 2, server == 2, h) })
			})
		}
	}
}

func (g *rig) transport() *http.Transport {
	addr := g.addr()
	transport := &http.Transport{
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, addr)
		},
		TLSClientConfig:    &tls.Config{RootCAs: poolOf(g.in.authority)},
		ForceAttemptHTTP2:  g.guestH2,
		DisableCompression: true,
	}
	g.t.Cleanup(transport.CloseIdleConnections)
	return transport
}

// request takes headers as names and values in turn.
func (g *rig) request(method, url string, body io.Reader, headers ...string) *http.Request {
	r := must(http.NewRequestWithContext(g.t.Context(), method, url, body))
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Add(pair[0], pair[1])
	}
	return r
}

// authorized returns a request with the placeholder.
func (g *rig) authorized(method, path string, body io.Reader, headers ...string) *http.Request {
	return g.request(method, site+path, body, append(headers, "Authorization", "Bearer "+g.placeholder)...)
}

// A reply is an answer, read as far as it went.
type reply struct {
	*http.Response
	text string
	err  error
}

func (g *rig) do(r *http.Request) reply { return doWith(g.t, g.transport(), r) }

func doWith(t *testing.T, transport http.RoundTripper, r *http.Request) reply {
	t.Helper()
	res, err := transport.RoundTrip(r)
	if err != nil {
		return reply{Response: &http.Response{}, err: err}
	}
	defer res.Body.Close()
	text, err := io.ReadAll(res.Body)
	return reply{res, string(text), err}
}

func (r reply) expect(t *testing.T, status int, parts ...string) {
	t.Helper()
	if r.err != nil || r.StatusCode != status {
		t.Fatalf("got %d %.200q, %v; want %d", r.StatusCode, r.text, r.err, status)
	}
	for _, part := range parts {
		if !strings.Contains(r.text, part) {
			t.Errorf("%.300q lacks %q", r.text, part)
		}
	}
}

func (g *rig) dialTLS(protocols ...string) (*tls.Conn, error) {
	conn, err := tls.Dial("tcp", g.addr(), &tls.Config{ServerName: host, RootCAs: poolOf(g.in.authority), NextProtos: protocols})
	if err == nil {
		g.t.Cleanup(func() { conn.Close() })
	}
	return conn, err
}

func (g *rig) last() *http.Request {
	g.t.Helper()
	all := g.received.all()
	if len(all) == 0 {
		g.t.Fatal("the server got no request")
	}
	return all[len(all)-1]
}

func (g *rig) expectNothingSent() {
	g.t.Helper()
	if all := g.received.all(); len(all) > 0 {
		g.t.Fatalf("the server got %s %s", all[0].Method, all[0].RequestURI)
	}
}

func answerOK(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") }

func flush(w http.ResponseWriter) { w.(http.Flusher).Flush() }

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %.300v, want %.300v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}
