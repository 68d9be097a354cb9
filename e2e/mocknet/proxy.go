//go:build linux

package mocknet

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"testing"
)

// NewProxy starts an HTTP proxy, on ports 80 and 443, that reaches the given servers
// whatever DNS says of their names. They see its requests come from its IPv4 address.
func NewProxy(t *testing.T, reaches ...*Server) *Server {
	t.Helper()
	proxy := NewServer(t, "proxy")
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: proxy.IPv4.AsSlice()}}
	dial := func(ctx context.Context, _, target string) (conn net.Conn, err error) {
		host, port, _ := net.SplitHostPort(target)
		for _, server := range reaches {
			if host == server.Name || host == server.IPv4.String() {
				err = inside(func() (err error) {
					conn, err = dialer.DialContext(ctx, "tcp", net.JoinHostPort(server.IPv4.String(), port))
					return err
				})
				return conn, err
			}
		}
		return nil, fmt.Errorf("no route to %s", host)
	}
	forward := &httputil.ReverseProxy{
		Rewrite: func(*httputil.ProxyRequest) {}, Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	proxy.handler.Store(new(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect {
			forward.ServeHTTP(w, r)
		} else if target, err := dial(r.Context(), "tcp", r.Host); err != nil {
			w.WriteHeader(http.StatusBadGateway)
		} else {
			tunnel(w, target)
		}
	})))
	return proxy
}

func tunnel(w http.ResponseWriter, target net.Conn) {
	defer target.Close()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		defer target.Close()
		_, _ = io.Copy(target, buffered)
	}()
	_, _ = io.Copy(client, target)
}
