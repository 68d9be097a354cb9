package session

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/network/gateway"
	"github.com/fend-dev/fend/network/inject"
	"github.com/fend-dev/fend/network/readonly"
	"github.com/fend-dev/fend/secrets"
)

// An attempt describes a use of an inspected connection that a read-only rule does not
// allow, such as a POST. Its text is safe to show.
type attempt struct {
	// request is a method and a path, or empty if the attempt was no HTTP request.
	request string
	// why says why the attempt does not count as a download.
	why facts.NotDownload
}

// withSecrets returns p with the command's tokens as its Secrets.
func (s *Session) withSecrets(p netpolicy.Policy) netpolicy.Policy {
	p.Secrets = nil
	for _, t := range s.command.Tokens {
		if t.Placeholder != "" {
			p.Secrets = append(p.Secrets, t.ForPolicy())
		}
	}
	return p
}

// inspect judges each request of a connection that may only download.
func (in *interception) inspect(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		seen, release := in.describeRequest(r)
		defer release()
		unrestricted, err := in.permitRequest(r.Context(), r.Method, seen)
		if err != nil {
			return inject.Explain(r, http.StatusForbidden, err), nil
		}
		if unrestricted {
			return next.RoundTrip(r)
		}
		restrictToDownload(r, seen)
		response, err := next.RoundTrip(r)
		if err == nil {
			readonly.TrimAnswer(response)
		}
		return response, err
	})
}

// describeRequest describes r for the policy. Call release once r has been sent.
func (in *interception) describeRequest(r *http.Request) (seen *netpolicy.Request, release func()) {
	seen = &netpolicy.Request{Path: readonly.Path(r), Download: readonly.IsPlainDownload(r)}
	seen.Secrets, seen.OtherCredential = in.credentials(r)
	if !readonly.ClaimsGitFetch(r) || in.network.heldBodies.Acquire(r.Context(), readonly.MaxGitFetch) != nil {
		return seen, func() {}
	}
	seen.Download = readonly.IsGitFetch(r)
	return seen, func() { in.network.heldBodies.Release(readonly.MaxGitFetch) }
}

// restrictToDownload rewrites r so that the server gets exactly the request that the policy allowed.
func restrictToDownload(r *http.Request, seen *netpolicy.Request) {
	readonly.SendResolvedPath(r)
	// A request with the user's own token is an API call, which needs its headers to choose
	// versions and formats.
	if len(seen.Secrets) == 0 {
		readonly.KeepDownloadHeaders(r)
	}
}

// credentials names the command's secrets that r carries to one of their own hosts.
func (in *interception) credentials(r *http.Request) (names []string, other bool) {
	placeholders, other := readonly.Credentials(r)
	for _, p := range placeholders {
		if _, t := in.tokenOf(p); t != nil && inject.Resolves(r) && t.BoundTo(in.call) {
			names = append(names, t.Name)
		} else {
			other = true
		}
	}
	return names, other
}

func (in *interception) tokenOf(p inject.Placeholder) (*Session, *secrets.Token) {
	for _, s := range in.owners {
		if i := slices.IndexFunc(s.command.Tokens, func(t *secrets.Token) bool { return t.Placeholder == p }); i >= 0 {
			return s, s.command.Tokens[i]
		}
	}
	return nil, nil
}

// permitRequest returns an error if the request is blocked. It may wait for the user.
// unrestricted reports that the host is now allowed for any request, and not only for this
// one.
func (in *interception) permitRequest(ctx context.Context, method string, seen *netpolicy.Request) (unrestricted bool, err error) {
	in.network.mu.Lock()
	defer in.network.mu.Unlock()
	call := in.destination.call
	call.Request = seen
	r := in.decide(ctx, call, attempt{safetext.Line(method, 20) + " " + safetext.Line(seen.Path, maxLabel), whyNotDownload(seen)})
	if r.action != netpolicy.Connect {
		in.refuseCall(ctx, r)
		return false, r.explain()
	}
	return in.allowUninspected(), nil
}

func whyNotDownload(seen *netpolicy.Request) facts.NotDownload {
	switch {
	case seen.OtherCredential:
		return facts.ForeignCredential
	case !seen.Download:
		return facts.WriteRequest
	}
	return facts.PathNotCovered
}

// explain returns the error that the program gets for a blocked request.
func (r ruling) explain() error {
	err := fmt.Errorf("blocked %s to %s: %s (%s)", r.attempt.request, r.call, r.attempt.why, r.reason)
	if r.allow == (netpolicy.Rule{}) {
		return err
	}
	return hint.Wrap(err, "%s", facts.AllowIfTrusted(r.allow.String()))
}

// uninspectedCall returns the flow's call as if its requests were not inspected. Read-only
// rules and secrets do not allow such a call.
func (f *flow) uninspectedCall() netpolicy.Call {
	call := f.destination.call
	call.Inspected = false
	return call
}

// allowUninspected reports whether the policy allows the flow's host without inspection. If
// so, the flow is reset when a later policy stops allowing that. The caller holds the lock.
func (f *flow) allowUninspected() bool {
	call := f.uninspectedCall()
	if f.revoked || f.judge(call).action != netpolicy.Connect {
		return false
	}
	if !f.unrestricted {
		f.unrestricted, f.permitted = true, append(f.permitted, call)
	}
	return true
}

// handlePlain decides about an inspected connection that does not begin with TLS. It may wait for the user.
func (in *interception) handlePlain(ctx context.Context, first gateway.Opening) gateway.Handling {
	in.network.mu.Lock()
	call := in.destination.call
	call.Plain = true
	mayDownload := in.judge(call).action == netpolicy.Connect
	in.network.mu.Unlock()

	why := facts.NotHTTP
	if !mayDownload {
		why = facts.SecretWithoutTLS
	}
	switch {
	case first == gateway.OpensHTTP && mayDownload:
		return gateway.Serve
	case first != gateway.OpensNever && in.askForUninspected(ctx, why):
		return gateway.Splice
	}
	return gateway.Reset
}

// askForUninspected reports whether a client whose requests cannot be inspected may use the
// host anyway. It may wait for the user.
func (in *interception) askForUninspected(ctx context.Context, why facts.NotDownload) bool {
	in.network.mu.Lock()
	defer in.network.mu.Unlock()
	if r := in.decide(ctx, in.uninspectedCall(), attempt{why: why}); r.action != netpolicy.Connect {
		in.refuseCall(ctx, r)
		return false
	}
	return in.allowUninspected()
}

// maxUninspectable bounds [Network.uninspectable].
const maxUninspectable = 256

// An uninspectableKey is a command line, and the host and port at which its connection could
// not be inspected.
type uninspectableKey struct{ line, target string }

// handleUninspectable handles a client that rejected the gateway's certificate, or did not
// speak HTTP after it, and reports whether err was of that kind. That connection has already
// failed. The command's next one, in this run or a later one, waits for the user's answer,
// and is spliced unchanged after a yes.
func (in *interception) handleUninspectable(ctx context.Context, err error) bool {
	why := facts.RejectsCertificate
	if errors.Is(err, inject.ErrNotHTTP) {
		why = facts.NotHTTP
	} else if !errors.Is(err, inject.ErrHandshake) && !errors.Is(err, inject.ErrHungUp) {
		return false
	}
	n := in.network
	n.mu.Lock()
	if len(n.uninspectable) >= maxUninspectable {
		clear(n.uninspectable)
	}
	for _, s := range in.owners {
		n.uninspectable[uninspectableKey{s.command.Line, in.call.String()}] = why
	}
	n.mu.Unlock()
	in.askForUninspected(ctx, why)
	return true
}

// knownUninspectable returns why the flow's command could not be inspected at call's host, or zero.
func (f *flow) knownUninspectable(call netpolicy.Call) facts.NotDownload {
	for _, s := range f.sessions {
		if why := f.network.uninspectable[uninspectableKey{s.command.Line, call.String()}]; why != 0 {
			return why
		}
	}
	return 0
}
