package inject

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/url"
	"strings"
	"testing"
)

func TestAnEchoComesBackAsThePlaceholder(t *testing.T) {
	eachProtocol(t, func(t *testing.T, start func(http.HandlerFunc) *rig) {
		g := start(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Link", secret)
			w.WriteHeader(http.StatusEarlyHints)
			w.Header().Set("Location", "/?t="+url.QueryEscape(secret))
			w.Header().Set("Trailer", "Announced")
			for _, b := range []byte(secret + " " + jsonEscape(secret)) {
				must(w.Write([]byte{b}))
				flush(w)
			}
			w.Header().Set("Announced", secret)
			w.Header().Set(http.TrailerPrefix+"Unannounced", secret)
		})
		res := g.do(g.request("GET", site, nil))
		equal(t, "before the value was ever sent", res.text, secret+" "+jsonEscape(secret))

		// Each request has a connection of its own.
		for _, r := range []*http.Request{g.authorized("GET", "/", nil), g.request("GET", site, nil)} {
			res, p := g.do(r), g.placeholder
			equal(t, "body", res.text, p+" "+p)
			equal(t, "Location", res.Header.Get("Location"), "/?t="+p)
			equal(t, "trailers", fmt.Sprint(res.Trailer), fmt.Sprint(http.Header{"Announced": {p}, "Unannounced": {p}}))
		}
	})
}

func TestEachRequestGetsItsOwnPlaceholderBack(t *testing.T) {
	arrived, goOn := make(chan struct{}), make(chan struct{})
	g := newRig(t, true, true, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			close(arrived)
			<-goOn
		}
		w.Header().Set("X-Token0123456789", "in the name")
		fmt.Fprint(w, r.Header.Get("X-Key"))
	})
	g.target.Resolve = func(context.Context, Placeholder) (Value, error) { return NewValue("token0123456789") }
	first, second, transport := string(NewPlaceholder()), string(NewPlaceholder()), g.transport()
	slow := make(chan reply)
	go func() { slow <- doWith(t, transport, g.request("GET", site+"/slow", nil, "X-Key", first)) }()
	<-arrived
	res := doWith(t, transport, g.request("GET", site, nil, "X-Key", second))
	close(goOn)
	equal(t, "second", res.text, second)
	equal(t, "first", (<-slow).text, first)
	equal(t, "a header named after the value", res.Header.Get("X-Token0123456789"), "")
}

func TestCompressedStreamsAreMaskedAsTheyCome(t *testing.T) {
	type compressor interface {
		io.WriteCloser
		Flush() error
	}
	for name, open := range map[string]func(io.Writer) compressor{
		"gzip":    func(w io.Writer) compressor { return gzip.NewWriter(w) },
		"deflate": func(w io.Writer) compressor { return zlib.NewWriter(w) },
	} {
		events := make(chan string)
		g := newRig(t, false, true, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", name)
			flush(w)
			z := open(w)
			defer z.Close()
			for event := range events {
				fmt.Fprintln(z, event)
				_ = z.Flush()
				flush(w)
			}
		})
		res, err := g.transport().RoundTrip(g.request("GET", site, nil, "Accept-Encoding", "br, gzip;q=0.5, zstd, deflate"))
		if err != nil {
			t.Fatal(err)
		}
		equal(t, "Accept-Encoding", g.last().Header.Get("Accept-Encoding"), "gzip;q=0.5, deflate")
		equal(t, "Content-Encoding", res.Header.Get("Content-Encoding"), "")
		lines := bufio.NewReader(res.Body)
		events <- "one"
		equal(t, "event", must(lines.ReadString('\n')), "one\n")

		// The stream is older than the value's first use.
		g.in.masks.add(host, secret, g.placeholder)
		events <- secret
		equal(t, "event", must(lines.ReadString('\n')), g.placeholder+"\n")
		close(events)
		equal(t, "rest", string(must(io.ReadAll(lines))), "")
		res.Body.Close()
	}
}

func TestAnUnreadableAnswerIsWithheld(t *testing.T) {
	for _, coding := range []string{"br", "gzip, gzip", "gzip"} {
		handler := func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", coding)
			fmt.Fprint(w, secret)
		}
		g := newRig(t, false, false, handler)
		if res := g.do(g.authorized("GET", "/", nil, "Accept-Encoding", "br")); (res.StatusCode == http.StatusOK && res.err == nil) || strings.Contains(res.text, secret) {
			t.Errorf("%s: got %d %q", coding, res.StatusCode, res.text)
		}
		equal(t, "Accept-Encoding", g.last().Header.Get("Accept-Encoding"), "identity")
		equal(t, "ErrUnreadable", errors.Is(g.failures.all()[0], ErrUnreadable), true)

		unbound := newRig(t, false, false, handler)
		unbound.target.Resolve = nil
		res := unbound.do(unbound.authorized("GET", "/", nil))
		res.expect(t, 200, secret)
		equal(t, "Content-Encoding with no secret bound", res.Header.Get("Content-Encoding"), coding)
	}
}

func TestOnlyARealArchiveGoesUnmasked(t *testing.T) {
	g := newRig(t, false, false, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.URL.Query().Get("start"), secret)
	})
	g.target.Middleware = authorizing("Bearer " + secret)
	res := g.do(g.request("GET", site+"?start="+url.QueryEscape(gzipMagic), nil))
	equal(t, "archive", res.text, gzipMagic+secret)
	equal(t, "length", res.ContentLength, int64(len(res.text)))
	equal(t, "text", g.do(g.request("GET", site, nil)).text, redacted)
}

// rawAnswer answers with text, and waits for the client to hang up.
func rawAnswer(text string, done func()) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, text)
		_, _ = io.Copy(io.Discard, conn)
		done()
	}
}

func TestNoErrorQuotesTheServer(t *testing.T) {
	for _, answer := range []string{
		secret + "\r\n\r\n",
		"HTTP/1.1 200 OK\r\n" + secret + "\r\n\r\n",
		"HTTP/1.1 200 OK\r\nContent-Length: " + secret + "\r\n\r\n",
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n" + secret + "\r\n\r\n",
		"HTTP/1.1 101 " + secret + "\r\nConnection: Upgrade\r\nUpgrade: " + secret + "\r\n\r\n",
	} {
		g := newRig(t, false, false, rawAnswer(answer, func() {}))
		res := g.do(g.authorized("GET", "/", nil))
		if all := fmt.Sprint(res.Status, res.text, g.failures.all()); strings.Contains(all, secret[:4]) || len(g.failures.all()) != 1 {
			t.Errorf("%q gave %s", answer, all)
		}
	}
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}

func TestAServersSurplusStaysOutOfTheLog(t *testing.T) {
	defer log.SetOutput(log.Writer())
	for _, filtered := range []bool{true, false} {
		var lines list[[]byte]
		capture := writerFunc(func(p []byte) { lines.add(bytes.Clone(p)) })
		log.SetOutput(capture)
		hungUp := make(chan struct{})
		g := newRig(t, false, false, rawAnswer("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"+secret, func() { close(hungUp) }))
		if !filtered {
			log.SetOutput(capture)
		}
		g.do(g.authorized("GET", "/", nil)).expect(t, 200)
		<-hungUp
		log.Print("other lines pass")
		logged := string(bytes.Join(lines.all(), nil))
		equal(t, "value in the log", strings.Contains(logged, secret[:7]), !filtered)
		equal(t, "other lines", strings.Contains(logged, "other lines pass"), true)
	}
}
