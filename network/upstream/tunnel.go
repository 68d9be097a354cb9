package upstream

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"
	socks "golang.org/x/net/proxy"

	"github.com/fend-dev/fend/internal/hint"
)

const maxProxyHeaderSize = 64 << 10

// DialProxy connects to host through the proxy that [Upstream.Proxied] found,
// which resolves the name. The connection has a CloseWrite method. ctx bounds
// only the dialling. No error holds the proxy's credentials.
func (u *Upstream) DialProxy(ctx context.Context, host string, port uint16) (net.Conn, error) {
	proxy, target := u.proxies.forHost(host, port), hostPort(host, port)
	if !httpguts.ValidHostHeader(target) {
		return nil, fmt.Errorf("%q is not a host", host)
	}
	if proxy == nil {
		return nil, fmt.Errorf("no proxy is set for %s", target)
	}
	conn, err := u.tunnel(ctx, proxy, target)
	refusal, refused := errors.AsType[refusalError](err)
	switch {
	case refused && port == httpPort && refusal.status != http.StatusProxyAuthRequired && refusal.status <= http.StatusNotImplemented:
		return u.relay(proxy, strings.TrimSuffix(target, ":80")), nil
	case err != nil && !refused:
		err = fmt.Errorf("the proxy %s: %w", proxy.Host, err)
		return nil, hint.Wrap(err, "%s", cmp.Or(hint.Of(err), "check HTTPS_PROXY and HTTP_PROXY, or the system's proxy settings"))
	}
	return conn, err
}

func (u *Upstream) tunnel(ctx context.Context, proxy *url.URL, target string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	raw, err := u.DialContext(ctx, "tcp", proxy.Host)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { raw.Close() })
	conn := raw
	switch proxy.Scheme {
	case "http":
		conn, err = connect(raw, proxy, target)
	case "https":
		conn, err = connect(tls.Client(raw, &tls.Config{ServerName: proxy.Hostname(), RootCAs: u.roots.pool()}), proxy, target)
	default:
		err = connectSOCKS(raw, proxy, target)
	}
	if !stop() {
		return nil, ctx.Err()
	}
	if err != nil {
		raw.Close()
		return nil, err
	}
	return conn, nil
}

func connect(conn net.Conn, proxy *url.URL, target string) (net.Conn, error) {
	request := "CONNECT " + target + " HTTP/1.1\r\nHost: " + target + "\r\n"
	if proxy.User != nil {
		password, _ := proxy.User.Password()
		request += "Proxy-Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(proxy.User.Username()+":"+password)) + "\r\n"
	}
	if _, err := io.WriteString(conn, request+"\r\n"); err != nil {
		return nil, err
	}
	reader := bufio.NewReader(io.LimitReader(conn, maxProxyHeaderSize))
	response, err := http.ReadResponse(reader, &http.Request{Method: http.MethodConnect}) //nolint:bodyclose // its body is the tunnel
	if netErr, ok := errors.AsType[net.Error](err); ok {
		return nil, netErr
	} else if err != nil {
		// The parser quotes what it got, which may be an echo of the request.
		return nil, errors.New("it did not answer in HTTP")
	}
	if err := refusalOf(proxy, target, response); err != nil {
		return nil, err
	}
	ahead, err := reader.Peek(reader.Buffered())
	if len(ahead) == 0 {
		return conn, err
	}
	return &bufferedConn{conn, ahead}, err
}

// A bufferedConn is a tunnel whose first bytes were read together with the proxy's response.
type bufferedConn struct {
	net.Conn
	ahead []byte
}

func (c *bufferedConn) Read(p []byte) (int, error) {
	if len(c.ahead) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.ahead)
	c.ahead = c.ahead[n:]
	return n, nil
}

func (c *bufferedConn) CloseWrite() error {
	if conn, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return errors.ErrUnsupported
}

// refusalError is a proxy's answer to CONNECT, other than success.
type refusalError struct {
	proxy, target string
	status        int
}

func (e refusalError) Error() string {
	return fmt.Sprintf("the proxy %s refused to connect to %s: %d %s", e.proxy, e.target, e.status, http.StatusText(e.status))
}

func refusalOf(proxy *url.URL, target string, response *http.Response) error {
	err := refusalError{proxy.Host, target, response.StatusCode}
	switch {
	case err.status/100 == 2:
		return nil
	case err.status == http.StatusProxyAuthRequired:
		return hint.Wrap(err, "give the user and password in HTTPS_PROXY and HTTP_PROXY, like http://user:password@%s", proxy.Host)
	}
	return hint.Wrap(err, "if the host can be reached without the proxy, add it to NO_PROXY")
}

// connectSOCKS leaves conn to the caller, as the library's wrapper hides CloseWrite.
func connectSOCKS(conn net.Conn, proxy *url.URL, target string) error {
	var auth *socks.Auth
	if proxy.User != nil {
		password, _ := proxy.User.Password()
		auth = &socks.Auth{User: proxy.User.Username(), Password: password}
	}
	dialer, err := socks.SOCKS5("tcp", proxy.Host, auth, existingConnDialer{conn})
	if err == nil {
		_, err = dialer.Dial("tcp", target)
	}
	return err
}

type existingConnDialer struct{ conn net.Conn }

func (d existingConnDialer) Dial(_, _ string) (net.Conn, error) { return d.conn, nil }
