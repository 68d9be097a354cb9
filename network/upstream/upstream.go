// Package upstream is the host's side of the network: its resolver, its proxy
// and its CA roots, as a caller's environment and the system have them. Start
// with [For]. It applies no policy.
package upstream

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
)

const (
	dialTimeout = 30 * time.Second
	// headerTimeout leaves room for servers that think for long before they answer.
	headerTimeout = 2 * time.Minute
	idleTimeout   = 30 * time.Second
	addrsLifetime = 2 * time.Second
	maxCached     = 16
)

// Upstream reaches the network as programs on the host do. It is safe for
// concurrent use, and needs no closing.
type Upstream struct {
	// Resolver is the system's. Names go to it unchanged, so that the hosts file,
	// search domains and a VPN's resolvers apply as they do to any program.
	*net.Resolver

	proxies proxies
	roots   *rootSet
	notices []facts.Fact
	dial    func(ctx context.Context, network, address string) (net.Conn, error)
	client  func() *http.Client
}

// settings is the cache key of an [Upstream]. Changes to the files' content are checked separately.
type settings struct {
	proxy proxySettings
	roots rootFiles
}

var cache struct {
	sync.Mutex
	entries map[settings]*Upstream
}

// For returns the upstream of a caller. caFile is npm's cafile, or empty. The
// same settings give the same value, until a file of roots changes.
func For(env environ.Env, caFile string) (*Upstream, error) {
	s := settings{
		proxy: proxySettingsOf(env, systemProxy),
		roots: rootFiles{env["SSL_CERT_FILE"], env["NODE_EXTRA_CA_CERTS"], caFile},
	}
	cache.Lock()
	defer cache.Unlock()
	if u := cache.entries[s]; u != nil && u.roots.current() {
		return u, nil
	}
	u, err := newUpstream(s, hostStore())
	if err != nil {
		return nil, err
	}
	if cache.entries == nil || len(cache.entries) >= maxCached {
		cache.entries = map[settings]*Upstream{}
	}
	cache.entries[s] = u
	return u, nil
}

func newUpstream(s settings, store rootStore) (*Upstream, error) {
	proxies, err := s.proxy.parse()
	if err != nil {
		return nil, err
	}
	u := &Upstream{Resolver: net.DefaultResolver, proxies: proxies, dial: (&net.Dialer{Timeout: dialTimeout}).DialContext}
	u.roots, u.notices = loadRoots(store, s.roots)
	if s.proxy.notice != nil {
		u.notices = append(u.notices, s.proxy.notice)
	}
	u.client = sync.OnceValue(func() *http.Client {
		transport := u.newTransport()
		transport.ResponseHeaderTimeout = headerTimeout
		transport.Proxy = func(r *http.Request) (*url.URL, error) { return u.proxies.forURL(r.URL), nil }
		return &http.Client{Transport: transport}
	})
	return u, nil
}

// Notices tell of settings that have no effect. They are safe to print.
func (u *Upstream) Notices() []facts.Fact { return slices.Clone(u.notices) }

// DialContext connects directly, whatever proxy there is.
func (u *Upstream) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := u.dial(ctx, network, address)
	if unreachableRemedy != "" && errors.Is(err, syscall.EHOSTUNREACH) {
		err = hint.Wrap(err, "%s", unreachableRemedy)
	}
	return conn, err
}

// Client returns the client for fend's own downloads. It honours the proxy and
// the roots. It bounds connecting and the wait for an answer, but not a transfer.
func (u *Upstream) Client() *http.Client { return u.client() }

func (u *Upstream) newTransport() *http.Transport {
	return &http.Transport{
		DialContext:         u.DialContext,
		TLSClientConfig:     &tls.Config{RootCAs: u.roots.pool()},
		TLSHandshakeTimeout: dialTimeout,
		IdleConnTimeout:     idleTimeout,
		MaxIdleConnsPerHost: 16,
		ForceAttemptHTTP2:   true,
		OnProxyConnectResponse: func(_ context.Context, proxy *url.URL, request *http.Request, response *http.Response) error {
			return refusalOf(proxy, request.Host, response)
		},
	}
}

var localAddrs struct {
	sync.Mutex
	addrs []netip.Addr
	read  time.Time
}

// LocalAddrs returns the addresses of the host's interfaces, as they were at most
// two seconds ago. The caller must not change the slice.
func (u *Upstream) LocalAddrs() []netip.Addr {
	localAddrs.Lock()
	defer localAddrs.Unlock()
	if fresh(localAddrs.read, addrsLifetime) {
		return localAddrs.addrs
	}
	// After a failure, the last list protects more than an empty one.
	if found, err := net.InterfaceAddrs(); err == nil {
		localAddrs.addrs, localAddrs.read = nil, time.Now()
		for _, a := range found {
			if prefix, err := netip.ParsePrefix(a.String()); err == nil {
				localAddrs.addrs = append(localAddrs.addrs, prefix.Addr().Unmap())
			}
		}
	}
	return slices.Clip(localAddrs.addrs)
}

// fresh reports whether less than lifetime has passed. It uses the wall clock, because the
// monotonic clock stops while a laptop sleeps, and the laptop may wake on another network.
func fresh(since time.Time, lifetime time.Duration) bool {
	age := time.Since(since.Round(0))
	return age >= 0 && age < lifetime
}
