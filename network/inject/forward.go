package inject

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
)

// A forwarder puts real values into a request, sends it, and masks the response. No other
// code sees requests or responses that contain values.
type forwarder struct {
	target Target
	masks  *masks
	server http.RoundTripper
}

func (f *forwarder) RoundTrip(guestRequest *http.Request) (*http.Response, error) {
	ctx := guestRequest.Context()
	r := guestRequest.WithContext(ctx)
	r.Header = r.Header.Clone()
	s := substitution{target: f.target, masks: f.masks}
	if err := s.apply(r); err != nil {
		// The server would answer a placeholder with 401, and the user would go and
		// replace a token that was never wrong.
		return Explain(guestRequest, http.StatusForbidden, fmt.Errorf("the request to %s was not sent: %w", f.target.Host, err)), nil
	}
	if header, _ := ctx.Value(authorizationKey{}).(Value); !header.IsZero() && !f.target.Plain && !asksForEcho(r) {
		f.masks.addAuthorization(f.target.Host, header.Reveal())
		r.Header.Set("Authorization", header.Reveal())
	}
	narrowEncodings(r.Header)
	if r.Header["User-Agent"] == nil {
		r.Header.Set("User-Agent", "") // keeps net/http from adding its own
	}

	res, err := f.server.RoundTrip(r)
	if err != nil {
		return nil, f.failure(ctx, err)
	}
	res.Request, res.Status = guestRequest, ""
	k := masker{current: func() *matcher { return f.masks.matcher(f.target.Host) }, overrides: s.overrides}
	if err := f.mask(res, k); err != nil {
		res.Body.Close()
		return nil, f.failure(ctx, err)
	}
	return res, nil
}

// failure reports err to the target, and returns an error that is safe to show. net/http's
// errors quote what the server sent, which may echo a value, so only an error from before
// the request was sent keeps its text.
func (f *forwarder) failure(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if early, ok := errors.AsType[connectError](err); ok {
		err = early.error
	} else if errors.Is(err, ErrUnreadable) {
		err = fmt.Errorf("%s: %w", f.target.Host, ErrUnreadable)
	} else {
		err = fmt.Errorf("%s broke off its answer, or sent one that is not valid HTTP", f.target.Host)
	}
	f.target.fail(err)
	return err
}

func (f *forwarder) mask(res *http.Response, k masker) error {
	if res.StatusCode == http.StatusSwitchingProtocols {
		return f.maskUpgrade(res, k)
	}
	ctx := res.Request.Context()
	body := &responseBody{
		Closer: res.Body,
		src:    res.Body,
		ended:  sync.OnceFunc(func() { k.header(res.Trailer) }),
		failed: func(err error) error { return f.failure(ctx, err) },
	}
	hasBody := res.ContentLength != 0 && res.Request.Method != http.MethodHead &&
		res.StatusCode != http.StatusNoContent && res.StatusCode != http.StatusNotModified
	if hasBody && ctx.Value(archiveKey{}) != nil && res.StatusCode == http.StatusOK && res.Header["Content-Encoding"] == nil {
		start := make([]byte, len(gzipMagic))
		n, err := io.ReadFull(res.Body, start)
		if err != nil && !errors.Is(err, io.EOF) && n == 0 {
			return err
		}
		body.src = io.MultiReader(bytes.NewReader(start[:n]), res.Body)
		body.archive = string(start) == gzipMagic
	}
	if hasBody && !body.archive && (f.target.Resolve != nil || len(k.current().patterns) > 0) {
		plain, err := decoded(res, body.src)
		if err != nil {
			return err
		}
		if isGRPC(res.Header) {
			body.src = maskMessages(plain, k)
		} else {
			body.src = maskStream(plain, k)
		}
		res.Header.Del("Content-Length")
	}
	k.header(res.Header)
	k.header(res.Trailer)
	res.Body = body
	return nil
}

func (f *forwarder) maskUpgrade(res *http.Response, k masker) error {
	conn, ok := res.Body.(io.ReadWriteCloser)
	chosen := tokens(res.Header, "Upgrade")
	if !ok || len(chosen) != 1 || !slices.Contains(tokens(res.Request.Header, "Upgrade"), chosen[0]) {
		return errors.New("an upgrade that was not asked for")
	}
	if res.Header["Sec-Websocket-Extensions"] != nil {
		return ErrUnreadable
	}
	k.header(res.Header)
	if chosen[0] == "websocket" {
		res.Body = upgraded{maskFrames(conn, k), conn}
	} else {
		k.keepLength = true
		res.Body = upgraded{maskStream(conn, k), conn}
	}
	return nil
}

const gzipMagic = "\x1f\x8b\x08"

// upgraded is the server's side of a connection that has left HTTP.
type upgraded struct {
	io.Reader
	io.WriteCloser
}

// A responseBody masks the trailers at the end of the body, and replaces read errors, since
// either could hold a value.
type responseBody struct {
	io.Closer
	src     io.Reader
	archive bool
	ended   func()
	failed  func(error) error
}

func (b *responseBody) Read(p []byte) (int, error) {
	n, err := b.src.Read(p)
	if errors.Is(err, io.EOF) {
		b.ended()
		return n, io.EOF
	}
	if err != nil {
		err = b.failed(err)
	}
	return n, err
}
