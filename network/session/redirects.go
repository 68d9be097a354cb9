package session

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"

	"github.com/fend-dev/fend/network/registry"
)

// A redirectTransport fetches, from the host, the archives that a registry has redirected to
// other hosts. Its connections are judged and logged as the command's, and close with the
// guest's connection.
type redirectTransport struct {
	dialer    *hostDialer
	end       context.CancelFunc
	transport *http.Transport
}

func (in *interception) newRedirectTransport() *redirectTransport {
	life, end := context.WithCancel(in.network.ctx)
	calls := &hostDialer{network: in.network, sessions: in.owners, life: life, redirected: true}
	return &redirectTransport{calls, end, calls.transport()}
}

func (d *redirectTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if d.dialer.forbids(r.URL) {
		d.transport.CloseIdleConnections() // they were permitted before the rule that now blocks the host
	}
	res, err := d.transport.RoundTrip(r)
	if err == nil {
		return res, nil
	}
	_, blocked := errors.AsType[*BlockedError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	if err = fmt.Errorf("the registry redirects it to %s: %w", r.URL.Host, err); blocked || untrusted {
		err = &registry.RefusedError{Err: err}
	}
	return nil, err
}

// close returns once each connection has been recorded.
func (d *redirectTransport) close() {
	d.dialer.network.mu.Lock()
	d.end()
	d.dialer.network.mu.Unlock()
	d.transport.CloseIdleConnections()
	d.dialer.running.Wait()
}
