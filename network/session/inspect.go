package session

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/network/gateway"
	"github.com/fend-dev/fend/network/inject"
	"github.com/fend-dev/fend/network/readonly"
	"github.com/fend-dev/fend/secrets"
)

// An attempt is something that a connection for downloads was used for, and that
// needs more than a read-only rule. Its text is fit to show.
type attempt struct {
	// request is a method and a path, or empty if the attempt was no HTTP request.
	request string
	// why says what keeps it from being a download.
	why string
}

const (
	whyCertificate = "the program rejects fend's certificate, so it cannot be kept to downloads"
	whyProtocol    = "the program does not speak HTTP, so it cannot be kept to downloads"
	whyPlain       = "the connection has no TLS, and a secret opens its host to HTTPS alone"
	whyWrite       = "the request is no download"
	whyCredential  = "the request has a credential that fend did not give the command"
	whyPath        = "no read-only rule covers the request"
)

// withSecrets returns p with the hosts that the command's tokens open.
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
		seen, release := in.see(r)
		defer release()
		unrestricted, err := in.permitRequest(r.Context(), r.Method, seen)
		if err != nil {
			return inject.Explain(r, http.StatusForbidden, err), nil
		}
		if unrestricted {
			return next.RoundTrip(r)
		}
		restrict(r, seen)
		response, err := next.RoundTrip(r)
		if err == nil {
			readonly.TrimAnswer(response)
		}
		return response, err
	})
}

// see describes r for the policy. Call release once r has been sent.
func (in *interception) see(r *http.Request) (seen *netpolicy.Request, release func()) {
	seen = &netpolicy.Request{Path: readonly.Path(r), Download: readonly.IsPlainDownload(r)}
	seen.Secrets, seen.OtherCredential = in.credentials(r)
	if !readonly.ClaimsGitFetch(r) || in.network.heldBodies.Acquire(r.Context(), readonly.MaxGitFetch) != nil {
		return seen, func() {}
	}
	seen.Download = readonly.IsGitFetch(r)
	return seen, func() { in.network.heldBodies.Release(readonly.MaxGitFetch) }
}

// restrict makes r the very request that the policy has judged.
func restrict(r *http.Request, seen *netpolicy.Request) {
	readonly.SendResolvedPath(r)
	// With the user's own token it is a call of an API, whose headers choose versions and formats.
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

// permitRequest may wait for the user. It reports whether the command may use
// the host as it likes by now, and not only for this request.
func (in *interception) permitRequest(ctx context.Context, method string, seen *netpolicy.Request) (unrestricted bool, err error) {
	in.network.mu.Lock()
	defer in.network.mu.Unlock()
	call := in.destination.call
	call.Request = seen
	r := in.decide(ctx, call, attempt{safetext.Line(method, 20) + " " + safetext.Line(seen.Path, maxLabel), whyNot(seen)})
	if r.action != netpolicy.Connect {
		in.refuseCall(ctx, r)
		return false, r.explain()
	}
	return in.allowAnyUse(), nil
}

func whyNot(seen *netpolicy.Request) string {
	switch {
	case seen.OtherCredential:
		return whyCredential
	case !seen.Download:
		return whyWrite
	}
	return whyPath
}

// explain is what the program is told of a request that r has blocked.
func (r ruling) explain() error {
	err := fmt.Errorf("blocked %s to %s: %s (%s)", r.attempt.request, r.call, r.attempt.why, r.reason)
	if r.allow == (netpolicy.Rule{}) {
		return err
	}
	return hint.Wrap(err, "if you trust it: fend net allow %s", r.allow)
}

// anyUse returns the flow's call as it would be if the gateway could not see into it.
func (f *flow) anyUse() netpolicy.Call {
	call := f.destination.call
	call.Inspected = false
	return call
}

// allowAnyUse reports whether the flow's host is open to any use. If so, the flow
// from now on ends when that does. The caller holds the lock.
func (f *flow) allowAnyUse() bool {
	call := f.anyUse()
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

	why := whyProtocol
	if !mayDownload {
		why = whyPlain
	}
	switch {
	case first == gateway.OpensHTTP && mayDownload:
		return gateway.Serve
	case first != gateway.OpensNever && in.askForAnyUse(ctx, why):
		return gateway.Splice
	}
	return gateway.Reset
}

// askForAnyUse is for a client whose requests the gateway cannot see. It may wait for the user.
func (in *interception) askForAnyUse(ctx context.Context, why string) bool {
	in.network.mu.Lock()
	defer in.network.mu.Unlock()
	if r := in.decide(ctx, in.anyUse(), attempt{why: why}); r.action != netpolicy.Connect {
		in.refuseCall(ctx, r)
		return false
	}
	return in.allowAnyUse()
}

// maxOpaque bounds [Network.opaque].
const maxOpaque = 256

// An opaqueUse is a command line that has turned down the gateway at a host and port.
type opaqueUse struct{ line, target string }

// turnedDown handles a client that rejected the gateway's certificate, or spoke
// no HTTP behind it, and reports whether err was of that kind. That connection
// is lost. So the command's next one, in this run or a later one, waits for the
// user's answer, and is left untouched after a yes.
func (in *interception) turnedDown(ctx context.Context, err error) bool {
	why := whyCertificate
	if errors.Is(err, inject.ErrNotHTTP) {
		why = whyProtocol
	} else if !errors.Is(err, inject.ErrHandshake) && !errors.Is(err, inject.ErrHungUp) {
		return false
	}
	n := in.network
	n.mu.Lock()
	if len(n.opaque) >= maxOpaque {
		clear(n.opaque)
	}
	for _, s := range in.owners {
		n.opaque[opaqueUse{s.command.Line, in.call.String()}] = why
	}
	n.mu.Unlock()
	in.askForAnyUse(ctx, why)
	return true
}

// turnedDownBefore returns why the flow's command could not be inspected at call's host, or "".
func (f *flow) turnedDownBefore(call netpolicy.Call) string {
	for _, s := range f.sessions {
		if why := f.network.opaque[opaqueUse{s.command.Line, call.String()}]; why != "" {
			return why
		}
	}
	return ""
}
