package inject

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/panics"
)

var copyBuffers = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// A relay passes the guest's requests to next, and the answers back.
// httputil.ReverseProxy would respell paths and queries, and pass on interim
// answers unmasked.
type relay struct {
	target Target
	// misdirected is set if the connection's TLS named another server.
	misdirected bool
	next        http.RoundTripper
	work        *workGroup
}

func (y *relay) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := panics.Catch(func() error { y.serve(w, r); return nil }); err != nil {
		panics.Report(r.Context(), err)
		panic(http.ErrAbortHandler) // or the guest would get an empty success
	}
}

func (y *relay) serve(w http.ResponseWriter, r *http.Request) {
	if !y.work.enter() {
		panic(http.ErrAbortHandler)
	}
	defer y.work.leave()
	body := &requestBody{src: r.Body}
	defer body.handlerDone.Store(true)

	res := y.respond(y.outgoing(r, body), r.Host)
	defer res.Body.Close()
	if conn, ok := res.Body.(upgraded); ok {
		y.tunnel(r.Context(), w, res.Header, conn)
		return
	}
	dropHopHeaders(res.Header)
	if r.ProtoMajor == 1 && r.ContentLength != 0 && !body.ended.Load() {
		// The answer may overtake the request, which then may never be read to its end.
		_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/1 has it
		res.Header.Set("Connection", "close")
	}
	if err := writeResponse(w, res); err != nil {
		// Abort the connection, or the guest would take the truncated response for a complete one.
		panic(http.ErrAbortHandler)
	}
}

func (y *relay) respond(r *http.Request, host string) *http.Response {
	other := func(host string) bool { return !y.target.matchesHost(host) }
	if y.misdirected || other(host) || slices.ContainsFunc(r.Header["Host"], other) || r.Method == http.MethodConnect {
		err := hint.Wrap(fmt.Errorf("%s: %w", y.target.authority(), ErrMisdirected), "open a connection of its own to each host")
		y.target.fail(err)
		return Explain(r, http.StatusMisdirectedRequest, err)
	}
	res, err := y.next.RoundTrip(r)
	if err != nil {
		return Explain(r, http.StatusBadGateway, err)
	}
	return res
}

// outgoing returns r as a client sends it.
func (y *relay) outgoing(r *http.Request, body io.ReadCloser) *http.Request {
	u := &url.URL{
		Scheme: y.target.scheme(), Host: y.target.authority(),
		Path: r.URL.Path, RawPath: r.URL.RawPath, RawQuery: r.URL.RawQuery, ForceQuery: r.URL.ForceQuery,
	}
	// net/url respells a whole path if it dislikes one character.
	if path, _, _ := strings.Cut(r.RequestURI, "?"); path != u.EscapedPath() && strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "//") {
		u.Opaque = path
	}
	out := &http.Request{
		Method: r.Method, URL: u, Header: r.Header.Clone(), ContentLength: r.ContentLength, Trailer: r.Trailer,
		// Without a version the transport sends the body before the server says to continue.
		ProtoMajor: 1, ProtoMinor: 1,
	}
	if r.ContentLength != 0 {
		out.Body = body
	}
	dropHopHeaders(out.Header)
	if slices.Contains(tokens(r.Header, "Te"), "trailers") {
		out.Header.Set("Te", "trailers")
	}
	if slices.Contains(tokens(r.Header, "Connection"), "upgrade") && r.Header.Get("Upgrade") != "" && !upgradesToHTTP(r.Header) {
		out.Header["Connection"], out.Header["Upgrade"] = []string{"Upgrade"}, r.Header["Upgrade"]
	}
	return out.WithContext(context.WithValue(r.Context(), resolvesKey{}, y.target.Resolve != nil))
}

// upgradesToHTTP reports an upgrade after which requests would pass unseen. A server is free to ignore it.
func upgradesToHTTP(h http.Header) bool {
	return slices.ContainsFunc(tokens(h, "Upgrade"), func(protocol string) bool {
		name, _, _ := strings.Cut(protocol, "/")
		return slices.Contains([]string{"h2c", "h2", "http", "tls"}, name)
	})
}

func dropHopHeaders(h http.Header) {
	for _, name := range append(tokens(h, "Connection"), "Connection", "Keep-Alive", "Proxy-Connection", "Te", "Trailer", "Transfer-Encoding", "Upgrade") {
		h.Del(name)
	}
}

func writeResponse(w http.ResponseWriter, res *http.Response) error {
	h := w.Header()
	// A nil entry keeps net/http from adding its own Date and Content-Type.
	h["Date"], h["Content-Type"] = nil, nil
	maps.Copy(h, res.Header)
	if len(res.Trailer) > 0 {
		h.Set("Trailer", strings.Join(slices.Sorted(maps.Keys(res.Trailer)), ", "))
		h.Del("Content-Length")
	}
	w.WriteHeader(res.StatusCode)
	flush := http.NewResponseController(w).Flush
	// The head of a stream cannot wait for its first event.
	if res.ContentLength < 0 {
		if err := flush(); err != nil {
			return err
		}
	}

	buf := copyBuffers.Get().(*[chunkSize]byte)
	defer copyBuffers.Put(buf)
	for {
		n, readErr := res.Body.Read(buf[:])
		if n > 0 {
			if _, err := w.Write(buf[:n]); err != nil {
				return err
			}
		}
		if errors.Is(readErr, io.EOF) {
			break
		}
		if err := errors.Join(readErr, flush()); err != nil {
			return err
		}
	}
	if len(res.Trailer) == 0 {
		return nil
	}
	err := flush()
	for name, lines := range res.Trailer {
		delete(h, name)
		h[http.TrailerPrefix+name] = lines
	}
	return err
}

// tunnel carries an upgraded connection until the server ends it, or the guest is gone.
func (y *relay) tunnel(ctx context.Context, w http.ResponseWriter, header http.Header, serverSide upgraded) {
	guestSide, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	var upload sync.WaitGroup
	defer upload.Wait()
	defer serverSide.Close()
	defer guestSide.Close()

	fmt.Fprint(buffered, "HTTP/1.1 101 Switching Protocols\r\n")
	_ = header.Write(buffered) // Flush repeats the error
	fmt.Fprint(buffered, "\r\n")
	if buffered.Flush() != nil {
		return
	}
	upload.Go(func() {
		defer panics.Recover(ctx)
		if _, err := io.Copy(serverSide.WriteCloser, buffered.Reader); err != nil || closeWrite(serverSide.WriteCloser) != nil {
			serverSide.Close()
		}
	})
	if _, err := io.Copy(guestSide, serverSide.Reader); errors.Is(err, ErrUnreadable) {
		y.target.fail(fmt.Errorf("%s: %w", y.target.Host, err))
	}
}

// A requestBody wraps the guest's body for the transport, which may still read it after the
// handler has returned. Such reads fail.
type requestBody struct {
	src                io.Reader
	ended, handlerDone atomic.Bool
}

func (b *requestBody) Read(p []byte) (int, error) {
	if b.handlerDone.Load() {
		return 0, http.ErrBodyReadAfterClose
	}
	n, err := b.src.Read(p)
	if errors.Is(err, io.EOF) {
		b.ended.Store(true)
	}
	return n, err
}

// Close leaves the guest's body to net/http: closing it would wait for all of it.
func (b *requestBody) Close() error { return nil }
