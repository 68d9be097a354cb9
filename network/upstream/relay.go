package upstream

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"time"
)

// relay returns a connection that speaks plain HTTP to host by way of a proxy
// that refuses to tunnel to port 80, as many do. Each request is written anew
// with host in it, so none can name another that the policy never saw.
func (u *Upstream) relay(proxy *url.URL, host string) net.Conn {
	transport := u.newTransport()
	transport.Proxy, transport.DisableCompression, transport.ForceAttemptHTTP2 = http.ProxyURL(proxy), true, false
	quiet := slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	forward := &httputil.ReverseProxy{
		Transport:     transport,
		FlushInterval: -1,
		ErrorLog:      quiet,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.Host = host
			r.Out.URL = &url.URL{Scheme: "http", Host: host, Path: r.In.URL.Path, RawPath: r.In.URL.RawPath, RawQuery: r.In.URL.RawQuery}
		},
		ModifyResponse: hideProxy,
	}
	ctx, cancel := context.WithCancel(context.Background())
	server := &http.Server{ErrorLog: quiet, MaxHeaderBytes: maxProxyHeaderSize, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A proxy answers TRACE with the request that it got, credentials and all.
		if strings.EqualFold(r.Method, http.MethodTrace) || strings.EqualFold(r.Method, http.MethodConnect) || !strings.HasPrefix(r.URL.Path, "/") {
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		// The request's own context would end when the client is done writing.
		forward.ServeHTTP(w, r.WithContext(context.WithValue(ctx, http.ServerContextKey, r.Context().Value(http.ServerContextKey))))
	})}

	near, far := newDuplex()
	served := make(chan struct{})
	far.closed = sync.OnceFunc(func() { close(served) })
	near.closed = func() {
		cancel()
		<-served
		transport.CloseIdleConnections()
	}
	// Serve starts the goroutine for the one connection, and returns on the next Accept.
	_ = server.Serve(&singleConnListener{far})
	return near
}

// hideProxy turns the proxy's own error pages, which may quote the request that
// it got, into a bare 502.
func hideProxy(response *http.Response) error {
	if response.StatusCode == http.StatusProxyAuthRequired || response.Header.Get("X-Squid-Error") != "" {
		return errors.New("the proxy refused the request")
	}
	response.Header.Del("Via")
	return nil
}

// singleConnListener is a listener that has one connection to give.
type singleConnListener struct{ conn net.Conn }

func (l *singleConnListener) Accept() (net.Conn, error) {
	conn := l.conn
	if l.conn = nil; conn == nil {
		return nil, net.ErrClosed
	}
	return conn, nil
}

func (*singleConnListener) Close() error   { return nil }
func (*singleConnListener) Addr() net.Addr { return &net.TCPAddr{} }

// duplex is one end of a [net.Pipe] whose directions close separately.
type duplex struct {
	net.Conn // for reading
	out      net.Conn
	closed   func()
}

func newDuplex() (a, b *duplex) {
	a, b = new(duplex), new(duplex)
	a.Conn, b.out = net.Pipe()
	b.Conn, a.out = net.Pipe()
	return a, b
}

func (d *duplex) Write(p []byte) (int, error)        { return d.out.Write(p) }
func (d *duplex) CloseWrite() error                  { return d.out.Close() }
func (d *duplex) SetWriteDeadline(t time.Time) error { return d.out.SetWriteDeadline(t) }

func (d *duplex) SetDeadline(t time.Time) error {
	return errors.Join(d.SetReadDeadline(t), d.SetWriteDeadline(t))
}

func (d *duplex) Close() error {
	defer d.closed()
	return errors.Join(d.Conn.Close(), d.out.Close())
}
