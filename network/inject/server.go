package inject

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fend-dev/fend/internal/hint"
)

const (
	connectTimeout = time.Minute
	// continueTimeout is how long a body waits for a server that ignores Expect.
	continueTimeout      = time.Second
	serverIdleTimeout    = time.Minute
	maxResponseHeaderLen = 256 << 10
)

// A connectError arose before the server was sent any request on that connection.
type connectError struct{ error }

// A server is the real server, as one of the guest's connections reaches it.
type server struct {
	target Target
	// ctx is done when the guest's connection ends. work tracks the connections to close then.
	ctx  context.Context
	work *workGroup

	// Upgrade requests have a transport of their own, because only HTTP/1 can be upgraded.
	regular, upgrades *http.Transport

	begun     atomic.Bool
	connected chan struct{}
}

func newServer(ctx context.Context, target Target, work *workGroup) *server {
	s := &server{target: target, ctx: ctx, work: work, connected: make(chan struct{})}
	s.regular, s.upgrades = s.transport("h2", "http/1.1"), s.transport("http/1.1")
	return s
}

func (s *server) transport(protocols ...string) *http.Transport {
	dial := func(context.Context, string, string) (net.Conn, error) {
		conn, err := s.connect(protocols)
		if err != nil {
			return nil, connectError{err}
		}
		return conn, nil
	}
	return &http.Transport{
		DialContext:            dial,
		DialTLSContext:         dial,
		ForceAttemptHTTP2:      true,
		DisableCompression:     true,
		ExpectContinueTimeout:  continueTimeout,
		IdleConnTimeout:        serverIdleTimeout,
		MaxConnsPerHost:        maxStreams,
		MaxIdleConnsPerHost:    16,
		MaxResponseHeaderBytes: maxResponseHeaderLen,
		HTTP2: &http.HTTP2Config{
			MaxReceiveBufferPerStream: streamBuffer,
			// Without this limit, a guest that reads none of its responses would hold a full
			// buffer for each.
			MaxReceiveBufferPerConnection: 3 * streamBuffer,
		},
	}
}

func (s *server) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Header["Upgrade"] != nil {
		return s.upgrades.RoundTrip(r)
	}
	// Later requests wait for the first one's connection. Until the transport knows that the
	// server speaks HTTP/2, it would dial a connection for each.
	if s.begun.CompareAndSwap(false, true) {
		release := sync.OnceFunc(func() { close(s.connected) })
		defer release()
		trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { release() }}
		return s.regular.RoundTrip(r.WithContext(httptrace.WithClientTrace(r.Context(), trace)))
	}
	select {
	case <-s.connected:
		return s.regular.RoundTrip(r)
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
}

// connect returns a verified connection, which is closed when the guest's is.
func (s *server) connect(protocols []string) (net.Conn, error) {
	if !s.work.enter() {
		return nil, net.ErrClosed
	}
	defer s.work.leave()
	ctx, cancel := context.WithTimeout(s.ctx, connectTimeout)
	defer cancel()
	dialled, err := s.target.Dial(ctx)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", s.target.authority(), err)
	}
	conn := s.work.track(s.ctx, dialled)
	if s.target.Plain {
		return conn, nil
	}
	secure := tls.Client(conn, &tls.Config{ServerName: s.target.Host, RootCAs: s.target.Roots, NextProtos: protocols})
	if err = secure.HandshakeContext(ctx); err == nil {
		return secure, nil
	}
	conn.Close()
	if bad, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return nil, hint.Wrap(&CertificateError{Host: s.target.Host, Err: bad.Err},
			"if the server has a private CA, name that CA's file in NODE_EXTRA_CA_CERTS on the host")
	}
	return nil, fmt.Errorf("start TLS with %s: %w", s.target.authority(), err)
}

func (s *server) closeIdle() {
	s.regular.CloseIdleConnections()
	s.upgrades.CloseIdleConnections()
}
