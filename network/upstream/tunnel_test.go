package upstream

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/fend-dev/fend/internal/hint"
)

const basicAuth = "Basic YWRhOmh1bnRlckAy" // ada:hunter@2

func storeOf(public ...[]byte) rootStore {
	return rootStore{read: func() (_, _ [][]byte) { return public, nil }}
}

// behind returns an upstream that can reach nothing but the proxy at address.
func behind(t *testing.T, scheme, address string, roots ...[]byte) *Upstream {
	t.Helper()
	proxy := setting{"ALL_PROXY", scheme + "://ada:hunter%402@" + address}
	u, err := newUpstream(settings{proxy: proxySettings{plain: proxy, secure: proxy}}, storeOf(roots...))
	must(t, err)
	dial := u.dial
	u.dial = func(ctx context.Context, network, to string) (net.Conn, error) {
		if to != address {
			return nil, fmt.Errorf("dialled %s, not the proxy", to)
		}
		return dial(ctx, network, to)
	}
	return u
}

func serve(t *testing.T, start func(http.Handler) *httptest.Server, handler http.HandlerFunc) (*httptest.Server, string) {
	server := start(handler)
	t.Cleanup(server.Close)
	return server, server.Listener.Addr().String()
}

// answerAndEcho sends answer, and once the client is done writing, all that it wrote.
func answerAndEcho(w http.ResponseWriter, answer string) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	fmt.Fprint(conn, answer)
	got, _ := io.ReadAll(buffered)
	fmt.Fprintf(conn, "%s", got)
}

// exchange writes text, closes that direction, and returns all that comes back.
func exchange(t *testing.T, u *Upstream, port uint16, text string) string {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	conn, err := u.DialProxy(ctx, "a.test", port)
	cancel()
	must(t, err)
	defer conn.Close()
	written := make(chan error)
	go func() {
		_, err := io.WriteString(conn, text)
		written <- errors.Join(err, conn.(interface{ CloseWrite() error }).CloseWrite())
	}()
	got, err := io.ReadAll(conn)
	must(t, errors.Join(err, <-written))
	return string(got)
}

func TestTunnelKeepsEarlyBytesAndHalfCloses(t *testing.T) {
	for scheme, start := range map[string]func(http.Handler) *httptest.Server{"http": httptest.NewServer, "https": httptest.NewTLSServer} {
		server, address := serve(t, start, func(w http.ResponseWriter, r *http.Request) {
			answerAndEcho(w, fmt.Sprintf("HTTP/1.1 200 OK\r\n\r\n%s %s %s|", r.Method, r.RequestURI, r.Header.Get("Proxy-Authorization")))
		})
		var roots [][]byte
		if scheme == "https" {
			if _, err := behind(t, scheme, address).DialProxy(t.Context(), "a.test", 22); !errors.As(err, new(*tls.CertificateVerificationError)) {
				t.Errorf("a proxy with an unknown certificate: %v", err)
			}
			roots = append(roots, server.Certificate().Raw)
		}
		if got, want := exchange(t, behind(t, scheme, address, roots...), 22, "ping"), "CONNECT a.test:22 "+basicAuth+"|ping"; got != want {
			t.Errorf("%s: got %q, want %q", scheme, got, want)
		}
	}
}

// listen serves one connection.
func listen(t *testing.T, handle func(net.Conn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	done := make(chan struct{})
	t.Cleanup(func() { listener.Close(); <-done })
	go func() {
		defer close(done)
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			handle(conn)
		}
	}()
	return listener.Addr().String()
}

func TestSOCKSGetsTheNameAndThePassword(t *testing.T) {
	address := listen(t, func(conn net.Conn) {
		for _, step := range [][2]string{
			{"\x05\x02\x00\x02", "\x05\x02"},
			{"\x01\x03ada\x08hunter@2", "\x01\x00"},
			{"\x05\x01\x00\x03\x06a.test\x00\x16", "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00banner|"},
		} {
			got := make([]byte, len(step[0]))
			if _, err := io.ReadFull(conn, got); err != nil || string(got) != step[0] {
				t.Errorf("the proxy got %q, %v, want %q", got, err, step[0])
				return
			}
			fmt.Fprint(conn, step[1])
		}
		got, _ := io.ReadAll(conn)
		fmt.Fprintf(conn, "%s", got)
	})
	if got := exchange(t, behind(t, "socks5", address), 22, "ping"); got != "banner|ping" {
		t.Errorf("got %q", got)
	}
}

func TestSilentProxyHoldsNobodyUp(t *testing.T) {
	for _, scheme := range []string{"http", "https", "socks5"} {
		ctx, cancel := context.WithCancel(t.Context())
		address := listen(t, func(conn net.Conn) {
			_, _ = conn.Read(make([]byte, 1))
			cancel()
			_, _ = io.Copy(io.Discard, conn)
		})
		if _, err := behind(t, scheme, address).DialProxy(ctx, "a.test", 443); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: %v", scheme, err)
		}
	}
}

func TestRefusalNamesTheProxyButNotItsPassword(t *testing.T) {
	for answer, want := range map[string]string{
		"HTTP/1.1 407 " + basicAuth + "\r\n\r\n": "407 Proxy Authentication Required",
		"HTTP/1.1 403 No\r\n\r\n":                "403 Forbidden",
		basicAuth + "\r\n\r\n":                   "did not answer in HTTP",
	} {
		_, address := serve(t, httptest.NewServer, func(w http.ResponseWriter, _ *http.Request) { answerAndEcho(w, answer) })
		_, err := behind(t, "http", address).DialProxy(t.Context(), "a.test", 443)
		text := fmt.Sprint(err, hint.Of(err))
		if !strings.Contains(text, want) || !strings.Contains(text, address) || strings.Contains(text, "hunter") || strings.Contains(text, basicAuth[6:]) {
			t.Errorf("%q: %s", answer, text)
		}
	}
}

func TestHostCannotAddToTheRequest(t *testing.T) {
	if _, err := behind(t, "http", "127.0.0.1:0").DialProxy(t.Context(), "a.test\r\nX: y", 443); err == nil || !strings.Contains(err.Error(), "not a host") {
		t.Errorf("got %v", err)
	}
}

// plainOnly is a proxy that refuses every tunnel.
func plainOnly(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Method == http.MethodConnect || r.Header.Get("Proxy-Authorization") != basicAuth:
		w.WriteHeader(http.StatusForbidden)
	case r.Method == http.MethodTrace:
		fmt.Fprint(w, r.Header)
	case r.URL.Path == "/error":
		w.Header().Set("X-Squid-Error", "ERR_DNS_FAIL 0")
		fmt.Fprint(w, r.Header)
	case r.URL.Path == "/socket":
		answerAndEcho(w, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
	case r.URL.Path == "/events":
		fmt.Fprint(w, "first\n")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	default:
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "<%s %s %s>", r.Method, r.RequestURI, body)
	}
}

func TestPlainHTTPGoesThroughAProxyThatRefusesTunnels(t *testing.T) {
	_, address := serve(t, httptest.NewServer, plainOnly)
	got := exchange(t, behind(t, "http", address), 80, "POST /a%2Fb?q=1;2 HTTP/1.1\r\nHost: a.test\r\nContent-Length: 2\r\n\r\nhi"+
		"GET /second HTTP/1.1\r\nHost: blocked.test\r\n\r\n"+
		"GET http://blocked.test/third HTTP/1.1\r\nHost: a.test\r\n\r\n"+
		"TRACE / HTTP/1.1\r\nHost: a.test\r\n\r\n"+
		"GET /error HTTP/1.1\r\nHost: a.test\r\n\r\n"+
		"GET /socket HTTP/1.1\r\nHost: a.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
	for _, want := range []string{"<POST http://a.test/a%2Fb?q=1;2 hi>", "<GET http://a.test/second >", "<GET http://a.test/third >", " 405 ", " 502 ", " 101 "} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in %s", want, got)
		}
	}
	if strings.Contains(got, basicAuth) {
		t.Errorf("the proxy's password is in %s", got)
	}
}

func TestRelayStreamsAndEndsWithItsConnection(t *testing.T) {
	_, address := serve(t, httptest.NewServer, plainOnly)
	for request, reply := range map[string]string{
		"GET /events HTTP/1.1\r\nHost: a.test\r\n\r\n":                                              "",
		"GET /socket HTTP/1.1\r\nHost: a.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n": "first\n",
	} {
		conn, err := behind(t, "http", address).DialProxy(t.Context(), "a.test", 80)
		must(t, err)
		fmt.Fprint(conn, request)
		reader := bufio.NewReader(conn)
		for line := ""; line != "first\n"; {
			line, err = reader.ReadString('\n')
			must(t, err)
			if line == "\r\n" && reply != "" {
				fmt.Fprint(conn, reply)
				must(t, conn.(interface{ CloseWrite() error }).CloseWrite())
			}
		}
		must(t, conn.Close())
	}
}

func TestClientUsesTheProxy(t *testing.T) {
	_, address := serve(t, httptest.NewServer, plainOnly)
	client := behind(t, "http", address).Client()
	if got, err := get(client, "http://a.test/file"); got != "<GET http://a.test/file >" {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := get(client, "https://a.test/file"); !strings.Contains(hint.Of(err), "NO_PROXY") || strings.Contains(err.Error(), "hunter") {
		t.Errorf("a refused tunnel: %v", err)
	}
}

func get(client *http.Client, url string) (string, error) {
	response, err := client.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}
