package inject

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/fend-dev/fend/internal/hint"
)

const (
	// headTimeout bounds the handshake and each request's head.
	headTimeout = time.Minute
	// certCheckTime is how long after the handshake a client may still be checking the certificate.
	certCheckTime  = time.Second
	maxHeaderLen   = 64 << 10
	maxStreams     = 100
	streamBuffer   = 1 << 20
	maxHTTP2Frame  = 64 << 10
	protocolRemedy = "a host that has a secret or a registry can be reached on this port with HTTP alone"
)

var guestProtocols = []string{"h2", "http/1.1"}

// Serve relays guest, from its first byte, until either it or ctx ends. By the
// time it returns it has closed guest and all that it dialled, and no function of
// target is still running. The error wraps [ErrNotHTTP], [ErrHandshake],
// [ErrHungUp] or [ErrMisdirected] if the guest never came to make a request for that reason.
func (in *Injector) Serve(ctx context.Context, guest net.Conn, target Target) error {
	var work workGroup
	defer work.closeAndWait()
	raw := work.track(ctx, guest)
	defer raw.Close()
	target, err := target.canonical()
	if err != nil {
		return err
	}

	_ = raw.SetDeadline(time.Now().Add(headTimeout)) // on a closed connection the next read fails too
	conn, misdirected, err := in.acceptGuest(raw, target)
	if ctx.Err() != nil || errors.Is(err, io.EOF) {
		return nil
	}
	if err != nil {
		return err
	}
	_ = raw.SetDeadline(time.Time{}) // on a closed connection the next read fails too

	serverSide := newServer(raw.ctx, target, &work)
	defer serverSide.closeIdle()
	var next http.RoundTripper = &forwarder{target: target, masks: &in.masks, server: serverSide}
	if target.Middleware != nil {
		next = target.Middleware(next)
	}
	guestSide := &http.Server{
		Handler:                      &relay{target: target, misdirected: misdirected, next: next, work: &work},
		BaseContext:                  func(net.Listener) context.Context { return raw.ctx },
		ReadHeaderTimeout:            headTimeout,
		MaxHeaderBytes:               maxHeaderLen,
		DisableGeneralOptionsHandler: true,
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams:          maxStreams,
			MaxReadFrameSize:              maxHTTP2Frame,
			MaxReceiveBufferPerConnection: streamBuffer,
			MaxReceiveBufferPerStream:     streamBuffer / 4,
		},
		// A guest could fill a log with its own mistakes.
		ErrorLog: log.New(io.Discard, "", 0),
	}
	_ = guestSide.Serve(&singleConnListener{conn: conn, raw: raw}) // ends only when the connection has
	return nil
}

// acceptGuest does the TLS handshake, unless the target is plain. It returns the connection
// on which the guest speaks HTTP, and whether the TLS hello named another server. io.EOF
// means that the guest closed the connection without sending anything.
func (in *Injector) acceptGuest(raw net.Conn, target Target) (conn net.Conn, misdirected bool, err error) {
	if target.Plain {
		conn, err = expectHTTP1(raw, target)
		return conn, false, err
	}
	leaf, err := in.authority.leaf(target.Host)
	if err != nil {
		return nil, false, fmt.Errorf("make a certificate for %s: %w", target.Host, err)
	}
	var gotHello, otherProtocol bool
	secure := tls.Server(raw, &tls.Config{
		Certificates:           []tls.Certificate{*leaf},
		NextProtos:             guestProtocols,
		SessionTicketsDisabled: true,
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			gotHello = true
			misdirected = hello.ServerName != "" && !target.matchesHost(hello.ServerName)
			otherProtocol = len(hello.SupportedProtos) > 0 &&
				!slices.ContainsFunc(hello.SupportedProtos, func(p string) bool { return slices.Contains(guestProtocols, p) })
			return nil, nil
		},
	})
	switch err := secure.Handshake(); {
	case err == nil:
	case misdirected:
		return nil, false, fmt.Errorf("%s: %w", target.authority(), ErrMisdirected)
	case otherProtocol:
		return nil, false, notHTTP(target)
	case errors.Is(err, io.EOF) && gotHello:
		return nil, false, ErrHungUp
	case errors.Is(err, io.EOF):
		return nil, false, io.EOF
	default:
		return nil, false, hint.Wrap(fmt.Errorf("%s: %w: %w", target.authority(), ErrHandshake, err),
			"a program that pins certificates or brings its own roots must be told to trust the sandbox's")
	}
	if secure.ConnectionState().NegotiatedProtocol == "h2" {
		return secure, misdirected, nil
	}
	secured := time.Now()
	if conn, err = expectHTTP1(secure, target); errors.Is(err, io.EOF) && time.Since(secured) < certCheckTime {
		err = ErrHungUp
	}
	return conn, misdirected, err
}

func notHTTP(target Target) error {
	return hint.Wrap(fmt.Errorf("%s: %w", target.authority(), ErrNotHTTP), protocolRemedy)
}

// expectHTTP1 checks that conn begins with an HTTP/1 request line, without consuming it. It
// fails as soon as the bytes so far cannot be one.
func expectHTTP1(conn net.Conn, target Target) (net.Conn, error) {
	src := bufio.NewReader(conn)
	for seen := 1; seen <= src.Size(); seen = src.Buffered() + 1 {
		if _, err := src.Peek(seen); err != nil {
			// A client that stays silent waits for a protocol in which the server speaks first.
			if seen == 1 && !timedOut(err) {
				return nil, io.EOF
			}
			return nil, notHTTP(target)
		}
		start, _ := src.Peek(src.Buffered())
		line, _, whole := bytes.Cut(start, []byte("\n"))
		line = bytes.TrimSuffix(line, []byte("\r"))
		if bytes.ContainsFunc(line, func(r rune) bool { return r < ' ' }) || (whole && !bytes.Contains(line, []byte(" HTTP/1."))) {
			err := notHTTP(target)
			fmt.Fprintf(conn, "HTTP/1.1 400 Bad Request\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n%s", explanation(err))
			conn.Close()
			return nil, err
		}
		if whole {
			break
		}
	}
	return peekedConn{conn, src}, nil
}

func timedOut(err error) bool {
	netErr, ok := errors.AsType[net.Error](err)
	return ok && netErr.Timeout()
}

type peekedConn struct {
	net.Conn
	src *bufio.Reader
}

func (c peekedConn) Read(p []byte) (int, error) { return c.src.Read(p) }
func (c peekedConn) CloseWrite() error          { return closeWrite(c.Conn) }

// A singleConnListener accepts one connection, and fails once that is closed.
type singleConnListener struct {
	conn net.Conn
	raw  *trackedConn
}

func (l *singleConnListener) Accept() (net.Conn, error) {
	if conn := l.conn; conn != nil {
		l.conn = nil
		return conn, nil
	}
	<-l.raw.ctx.Done()
	return nil, net.ErrClosed
}

func (l *singleConnListener) Close() error   { return nil }
func (l *singleConnListener) Addr() net.Addr { return l.raw.LocalAddr() }
