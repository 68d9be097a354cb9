package inject

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fend-dev/fend/internal/hint"
)

func TestRequestsPassUnchanged(t *testing.T) {
	eachProtocol(t, func(t *testing.T, start func(http.HandlerFunc) *rig) {
		g := start(func(w http.ResponseWriter, _ *http.Request) {
			w.Header()["Date"], w.Header()["Content-Type"] = nil, nil
			fmt.Fprint(w, "<html>")
		})
		transport := g.transport()
		for _, uri := range []string{"/@a%2fb", "/@a%2Fb/{x}|", "/a/../b//c?x=1;y=%zz&a", "/q?"} {
			r := g.request("GET", site, nil, "User-Agent", "", "X-Forwarded-For", "mine")
			r.URL.Opaque, r.URL.RawQuery, r.URL.ForceQuery = strings.Cut(uri, "?")
			res := doWith(t, transport, r)
			res.expect(t, 200, "<html>")
			equal(t, "URI", g.last().RequestURI, uri)
			equal(t, "headers", fmt.Sprint(g.last().Header), "map[X-Forwarded-For:[mine]]")
			equal(t, "made-up headers", res.Header.Get("Date")+res.Header.Get("Content-Type"), "")
			equal(t, "HTTP/2", res.ProtoMajor == 2, g.guestH2)
		}
		equal(t, "connections to the server", g.dials.Load(), 1)
	})
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	g := newRig(t, false, false, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/next", http.StatusFound) })
	res := g.do(g.authorized("GET", "/", nil))
	res.expect(t, 302)
	equal(t, "Location", res.Header.Get("Location"), "/next")
	equal(t, "requests", len(g.received.all()), 1)
}

func TestBothDirectionsStreamWithTrailers(t *testing.T) {
	eachProtocol(t, func(t *testing.T, start func(http.HandlerFunc) *rig) {
		g := start(func(w http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(w).EnableFullDuplex()
			flush(w)
			for lines := bufio.NewScanner(r.Body); lines.Scan(); flush(w) {
				fmt.Fprintf(w, "data: %s\n", lines.Text())
			}
			w.Header().Set(http.TrailerPrefix+"Grpc-Status", r.Header.Get("Te")+" "+r.Trailer.Get("Sum"))
		})
		body, send := io.Pipe()
		r := g.authorized("POST", "/", body, "Te", "trailers")
		r.Trailer = http.Header{"Sum": {"7"}}
		res, err := g.transport().RoundTrip(r)
		if err != nil {
			t.Fatal(err)
		}
		defer res.Body.Close()
		events := bufio.NewReader(res.Body)
		for i := range 3 {
			fmt.Fprintln(send, i)
			equal(t, "event", must(events.ReadString('\n')), fmt.Sprintln("data:", i))
		}
		send.Close()
		equal(t, "rest", string(must(io.ReadAll(events))), "")
		equal(t, "trailer", res.Trailer.Get("Grpc-Status"), "trailers 7")
	})
}

func TestTheServerDecidesWhetherToContinue(t *testing.T) {
	g := newRig(t, false, false, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/no" {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
			return
		}
		fmt.Fprintf(w, "%s", must(io.ReadAll(r.Body)))
	})
	for path, want := range map[string]int{"/yes": 100, "/no": 413} {
		conn := must(g.dialTLS())
		fmt.Fprintf(conn, "PUT %s HTTP/1.1\r\nHost: %s\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r\n", path, host)
		raw := rawClient{bufio.NewReader(conn)}
		doWith(t, raw, nil).expect(t, want)
		if want == 100 {
			fmt.Fprint(conn, "body")
			doWith(t, raw, nil).expect(t, 200, "body")
		}
	}
}

// A rawClient reads the answers to requests that a test wrote by hand.
type rawClient struct{ *bufio.Reader }

func (c rawClient) RoundTrip(*http.Request) (*http.Response, error) {
	return http.ReadResponse(c.Reader, nil)
}

func TestPostsKeepTheConnection(t *testing.T) {
	g := newRig(t, false, false, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, len(must(io.ReadAll(r.Body)))) })
	transport := g.transport()
	for range 5 {
		doWith(t, transport, g.authorized("POST", "/", strings.NewReader(strings.Repeat("x", 100000)))).expect(t, 200, "100000")
	}
	equal(t, "connections", g.dials.Load(), 1)
}

func TestABrokenAnswerStaysBroken(t *testing.T) {
	eachProtocol(t, func(t *testing.T, start func(http.HandlerFunc) *rig) {
		g := start(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, "part "+secret[:12])
			flush(w)
			panic(http.ErrAbortHandler)
		})
		if res := g.do(g.authorized("GET", "/", nil)); res.err == nil || strings.Contains(res.text, secret[:4]) {
			t.Errorf("got %q, %v; want an error, and no start of the value", res.text, res.err)
		}
		equal(t, "failures", len(g.failures.all()), 1)
	})
}

func TestOnlyTheTargetMayBeNamed(t *testing.T) {
	eachProtocol(t, func(t *testing.T, start func(http.HandlerFunc) *rig) {
		g := start(answerOK)
		for _, other := range []string{"other.example.test", host + ":8443", host + ".other.test"} {
			r := g.authorized("GET", "/", nil)
			r.Host = other
			g.do(r).expect(t, 421, "another host")
		}
		g.do(g.authorized("CONNECT", "", nil)).expect(t, 421)

		transport := g.transport()
		transport.TLSClientConfig = &tls.Config{ServerName: "other.example.test", InsecureSkipVerify: true}
		doWith(t, transport, g.authorized("GET", "/", nil)).expect(t, 421)
		equal(t, "connections", g.dials.Load(), 0)
		equal(t, "typed error", errors.Is(g.failures.all()[0], ErrMisdirected), true)

		r := g.authorized("GET", "/", nil)
		r.Host = "API.Example.Test.:443"
		g.do(r).expect(t, 200)
		equal(t, "Host", g.last().Host, host)
	})
}

func TestAnAbsoluteURLMustBeTheTargetToo(t *testing.T) {
	g := newRig(t, false, false, answerOK)
	for name, want := range map[string]int{"other.example.test": 421, host: 200} {
		conn := must(g.dialTLS())
		fmt.Fprintf(conn, "GET https://%s/a%%2fb HTTP/1.1\r\nHost: %s\r\n\r\n", name, host)
		doWith(t, rawClient{bufio.NewReader(conn)}, nil).expect(t, want)
	}
	equal(t, "URI", g.last().RequestURI, "/a%2fb")
}

func TestABadCertificateGetsNothing(t *testing.T) {
	for name, spoil := range map[string]func(*Target){
		"unknown CA": func(t *Target) { t.Roots = x509.NewCertPool() },
		"other name": func(t *Target) { t.Host = "other.example.test" },
	} {
		t.Run(name, func(t *testing.T) {
			g := newRig(t, true, true, answerOK)
			spoil(&g.target)
			g.do(g.request("GET", "https://"+g.target.Host, nil, "X-Api-Key", g.placeholder)).expect(t, 502, "is not trusted", "hint: ")
			g.expectNothingSent()
			if _, ok := errors.AsType[*CertificateError](g.failures.all()[0]); !ok {
				t.Errorf("the caller got %v", g.failures.all())
			}
		})
	}
}

func TestAFailedDialIsExplained(t *testing.T) {
	g := newRig(t, false, false, answerOK)
	down := hint.Wrap(errors.New("no route"), "join the VPN")
	g.target.Dial = func(context.Context) (net.Conn, error) { return nil, down }
	g.do(g.authorized("GET", "/", nil)).expect(t, 502, "no route", "hint: join the VPN")
	equal(t, "the caller's own error", errors.Is(g.failures.all()[0], down), true)
}

func TestOtherProtocolsFailClearly(t *testing.T) {
	g := newRig(t, false, false, answerOK)
	for _, greeting := range []string{"EHLO me\r\n", "\x10\x0c\x00\x04MQTT"} {
		conn := must(g.dialTLS())
		fmt.Fprint(conn, greeting)
		doWith(t, rawClient{bufio.NewReader(conn)}, nil).expect(t, 400, "does not speak HTTP")
		equal(t, "ErrNotHTTP", errors.Is(<-g.served, ErrNotHTTP), true)
	}
	if _, err := g.dialTLS("postgresql"); err == nil {
		t.Error("a client that asked for another protocol was let in")
	}
	equal(t, "ErrNotHTTP", errors.Is(<-g.served, ErrNotHTTP), true)

	if _, err := tls.Dial("tcp", g.addr(), &tls.Config{ServerName: host, RootCAs: x509.NewCertPool()}); err == nil {
		t.Error("a client without the CA was content")
	}
	equal(t, "ErrHandshake", errors.Is(<-g.served, ErrHandshake), true)

	must(g.dialTLS()).Close()
	equal(t, "a client that leaves after the handshake", <-g.served, ErrHungUp)
	must(net.Dial("tcp", g.addr())).Close()
	equal(t, "a client that leaves without a word", <-g.served, nil)
	equal(t, "connections", g.dials.Load(), 0)
}

// An expiredConn has every deadline pass at once.
type expiredConn struct{ net.Conn }

func (c expiredConn) SetDeadline(time.Time) error { return c.Conn.SetDeadline(time.Now()) }

func TestAClientThatWaitsForABannerIsGivenUp(t *testing.T) {
	guest, gateway := net.Pipe()
	defer guest.Close()
	err := must(New()).Serve(t.Context(), expiredConn{gateway}, Target{Host: host, Port: 25, Plain: true})
	equal(t, "ErrNotHTTP", errors.Is(err, ErrNotHTTP), true)
}

func TestHeadersAreBounded(t *testing.T) {
	g := newRig(t, false, false, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/large" {
			w.Header().Set("X-Large", strings.Repeat("x", 2*maxResponseHeaderLen))
		}
	})
	g.do(g.request("GET", site, nil, "X-Large", strings.Repeat("x", maxHeaderLen+10000))).expect(t, 431)
	g.expectNothingSent()
	g.do(g.request("GET", site, nil, "X-Large", strings.Repeat("x", maxHeaderLen/2))).expect(t, 200)
	g.do(g.request("GET", site+"/large", nil)).expect(t, 502)
}

func TestStreamsAreBoundedAndShareAConnection(t *testing.T) {
	var arrived sync.WaitGroup
	arrived.Add(maxStreams)
	release := make(chan struct{})
	g := newRig(t, true, true, func(http.ResponseWriter, *http.Request) {
		arrived.Done()
		<-release
	})
	conn := must(g.transport().NewClientConn(t.Context(), "https", host+":443"))
	defer conn.Close()
	var requests sync.WaitGroup
	for range maxStreams {
		requests.Go(func() { equal(t, "status", doWith(t, conn, g.request("GET", site, nil)).StatusCode, 200) })
	}
	arrived.Wait()
	equal(t, "further streams on offer", conn.Available(), 0)
	close(release)
	requests.Wait()
	equal(t, "connections", g.dials.Load(), 1)
}

func TestNothingOutlastsTheContext(t *testing.T) {
	eachProtocol(t, func(t *testing.T, start func(http.HandlerFunc) *rig) {
		g := start(func(w http.ResponseWriter, r *http.Request) {
			flush(w)
			<-r.Context().Done()
		})
		asked, answered := make(chan struct{}), false
		g.target.Resolve = func(ctx context.Context, _ Placeholder) (Value, error) {
			close(asked)
			<-ctx.Done()
			answered = true
			return Value{}, ctx.Err()
		}
		streaming, waiting := g.transport(), g.transport()
		before := runtime.NumGoroutine()
		res, err := streaming.RoundTrip(g.request("GET", site, nil))
		if err != nil {
			t.Fatal(err)
		}
		go doWith(t, waiting, g.authorized("GET", "/", nil))
		<-asked
		g.stop()
		equal(t, "Serve", errors.Join(<-g.served, <-g.served), nil)
		equal(t, "the resolver had returned", answered, true)
		equal(t, "open connections", g.open.Load(), 0)
		res.Body.Close()
		for deadline := time.Now().Add(time.Minute); runtime.NumGoroutine() > before; time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				stacks := make([]byte, 1<<20)
				t.Fatalf("goroutines are left:\n%s", stacks[:runtime.Stack(stacks, true)])
			}
		}
	})
}
