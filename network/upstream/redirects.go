package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/netpolicy"
)

// proxiedLookupWait is short, since behind a proxy the host may not resolve names at all.
const proxiedLookupWait = time.Second

// RegistryClient is [Upstream.Client] for downloads from a registry. It follows a redirect
// to another origin only if that keeps TLS, and to a private address only if one of allow names it.
func (u *Upstream) RegistryClient(allow []netpolicy.Rule) *http.Client {
	policy := netpolicy.Policy{Mode: netpolicy.ModeDeny, Allow: allow}
	elsewhere := u.newTransport()
	elsewhere.ResponseHeaderTimeout, elsewhere.DisableKeepAlives = headerTimeout, true
	elsewhere.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) {
		return u.dialChecked(ctx, policy, address)
	}
	return &http.Client{Transport: redirectRouter{u.Client().Transport, elsewhere}}
}

type redirectRouter struct{ registry, elsewhere http.RoundTripper }

func (t redirectRouter) RoundTrip(r *http.Request) (*http.Response, error) {
	first := r
	for first.Response != nil {
		first = first.Response.Request
	}
	switch {
	case r.URL.Scheme != "https" && r.URL.Scheme != first.URL.Scheme:
		return nil, refuse(fmt.Errorf("it is redirected to %s without TLS", r.URL.Host), "tell whoever runs the registry")
	case originOf(r.URL) == originOf(first.URL):
		return t.registry.RoundTrip(r)
	}
	return t.elsewhere.RoundTrip(r)
}

// A redirectError is not worth a retry.
type redirectError struct{ error }

func (e redirectError) Unwrap() error { return e.error }
func (redirectError) Refusal()        {}

func refuse(err error, remedy string) error { return redirectError{hint.Wrap(err, "%s", remedy)} }

func originOf(u *url.URL) string {
	return u.Scheme + "://" + net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]))
}

// dialChecked resolves address once, and dials only the addresses that the policy allows. A
// second lookup could return different ones.
func (u *Upstream) dialChecked(ctx context.Context, policy netpolicy.Policy, address string) (net.Conn, error) {
	call, err := netpolicy.ParseCall(address)
	if err != nil {
		return nil, err
	}
	call.Redirected, call.LocalAddrs = true, u.LocalAddrs()
	proxied := u.Proxied(call.Target(), call.Port)
	lookup := ctx
	if proxied {
		var cancel context.CancelFunc
		lookup, cancel = context.WithTimeout(ctx, proxiedLookupWait)
		defer cancel()
	}
	addrs, err := u.LookupNetIP(lookup, "ip", call.Target())
	if err != nil && !proxied {
		return nil, err
	}
	var refusal error
	for _, addr := range addrs {
		call.Addr = addr.Unmap()
		if rule, blocked := policy.Suggest(call); blocked {
			refusal = refuse(fmt.Errorf("it is redirected to %s, which is at a private address", call), facts.AllowIfTrusted(rule.String()))
		} else if !proxied {
			conn, dialErr := u.DialContext(ctx, "tcp", net.JoinHostPort(call.Addr.String(), strconv.Itoa(int(call.Port))))
			if err = dialErr; err == nil {
				return conn, nil
			}
		}
	}
	if proxied && refusal == nil {
		return u.DialProxy(ctx, call.Target(), call.Port)
	}
	return nil, cmp.Or(refusal, err, errors.New("it has no address"))
}
