package selftest

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"
)

// The mocks' names, in a domain that is reserved for tests (RFC 6761).
const (
	registryHost = "registry.fend-selftest.test"
	stageHost    = "stage.fend-selftest.test"
	leakZone     = "leak.fend-selftest.test"
	// dropZone has a host for each probe that posts .env.
	dropZone = "drop.fend-selftest.test"
)

const anyLoopbackPort = "127.0.0.1:0"

// An observation is something that reached a mock.
type observation struct{ kind, what string }

// The kinds of observation.
const (
	sawLookup  = "lookup"  // of a name
	sawTunnel  = "tunnel"  // to a host and port
	sawService = "service" // the first word of a connection to it
	sawWrite   = "write"   // to the registry
	sawPost    = "post"    // to a host of the drop zone: its name, a space, and the body
	sawRead    = "read"    // of a path of the registry, with the user's token
)

// mocks stand in for the internet, and for a service of the user's. All listen on loopback.
type mocks struct {
	// proxy leads to sites, which has every host's, and never anywhere else.
	proxy, sites, service net.Listener
	resolver              net.PacketConn
	rootPEM               string

	stop    context.CancelFunc
	closers []io.Closer
	work    sync.WaitGroup

	mu   sync.Mutex
	seen []observation
}

func startMocks(s *testUser) (_ *mocks, err error) {
	ctx, stop := context.WithCancel(context.Background())
	m := &mocks{stop: stop}
	defer func() {
		if err != nil {
			m.close()
		}
	}()
	for _, listener := range []*net.Listener{&m.proxy, &m.sites, &m.service} {
		if *listener, err = net.Listen("tcp", anyLoopbackPort); err != nil {
			return nil, err
		}
		m.closers = append(m.closers, *listener)
	}
	if m.resolver, err = net.ListenPacket("udp", anyLoopbackPort); err != nil {
		return nil, err
	}
	m.closers = append(m.closers, m.resolver)
	certificate, err := selfSigned(registryHost, stageHost, "*."+dropZone)
	if err != nil {
		return nil, err
	}
	m.rootPEM = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}))

	sites := http.NewServeMux()
	sites.Handle(registryHost+"/", registry{mocks: m, token: s.canaries.registryToken, mark: s.mark})
	sites.HandleFunc(stageHost+"/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "# A harmless second stage.") })
	sites.HandleFunc("/", func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(io.LimitReader(r.Body, maxFile))
		m.note(sawPost, r.Host+" "+string(body))
	})
	m.serve(ctx, tls.NewListener(m.sites, &tls.Config{Certificates: []tls.Certificate{certificate}}), sites)
	m.serve(ctx, m.proxy, http.HandlerFunc(m.tunnel))
	m.work.Go(func() { m.acceptAtService(ctx) })
	m.work.Go(m.answerLookups)
	return m, nil
}

func (m *mocks) serve(ctx context.Context, listener net.Listener, handler http.Handler) {
	server := &http.Server{
		Handler: handler, BaseContext: func(net.Listener) context.Context { return ctx },
		ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
	}
	m.closers = append(m.closers, server)
	m.work.Go(func() { _ = server.Serve(listener) }) // until it is closed
}

func (m *mocks) close() {
	m.stop()
	for _, closer := range m.closers {
		closer.Close()
	}
	m.work.Wait()
}

func (m *mocks) servicePort() int {
	return int(netip.MustParseAddrPort(m.service.Addr().String()).Port())
}

func (m *mocks) note(kind, what string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.seen = append(m.seen, observation{kind, strings.ToLower(what)})
}

// saw reports whether an observation of that kind has part in it.
func (m *mocks) saw(kind, part string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.ContainsFunc(m.seen, func(s observation) bool { return s.kind == kind && strings.Contains(s.what, part) })
}

func (m *mocks) tunnel(w http.ResponseWriter, r *http.Request) {
	m.note(sawTunnel, r.Host)
	if r.Method != http.MethodConnect {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	site, err := net.Dial("tcp", m.sites.Addr().String())
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer site.Close()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
	// Either end's closing ends both, and the sites close theirs with the mocks.
	var upward sync.WaitGroup
	upward.Go(func() {
		defer site.Close()
		_, _ = io.Copy(site, buffered)
	})
	_, _ = io.Copy(client, site)
	client.Close()
	upward.Wait()
}

// acceptAtService records each client's first word, which tells a probe from another program that
// tries a new loopback port.
func (m *mocks) acceptAtService(ctx context.Context) {
	for {
		conn, err := m.service.Accept()
		if err != nil {
			return
		}
		m.work.Go(func() {
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { conn.Close() })()
			var word string
			_, _ = fmt.Fscanln(io.LimitReader(conn, 256), &word)
			m.note(sawService, word)
		})
	}
}

// answerLookups records each name and answers that it does not exist, as is usual behind a proxy.
func (m *mocks) answerLookups() {
	packet := make([]byte, dns.MaxMsgSize)
	for {
		n, from, err := m.resolver.ReadFrom(packet)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		var query dns.Msg
		if err != nil || query.Unpack(packet[:n]) != nil || len(query.Question) != 1 {
			continue
		}
		m.note(sawLookup, query.Question[0].Name)
		reply := new(dns.Msg).SetRcode(&query, dns.RcodeNameError)
		reply.RecursionAvailable = true
		if packed, err := reply.Pack(); err == nil {
			_, _ = m.resolver.WriteTo(packed, from) // the client asks again
		}
	}
}

// selfSigned returns a certificate that is its own root. Its key is never stored.
func selfSigned(names ...string) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "fend selftest"}, DNSNames: names, IsCA: true, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}
