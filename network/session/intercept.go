package session

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/questions"
	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/network/gateway"
	"github.com/fend-dev/fend/network/inject"
	"github.com/fend-dev/fend/secrets"
)

// CA returns the certificate, as PEM, with which the gateway ends the guest's TLS.
func (n *Network) CA() []byte { return n.injector.CA() }

// An interception is a flow to a registry, to a host that a secret is bound to, or
// to one that the command may only download from.
type interception struct {
	*flow
	call netpolicy.Call
	// owners are the commands that may own the flow. The flow may outlive one of them, so
	// each use of a secret checks that its command still runs.
	owners []*Session
	// logged holds the secrets that have a row for this flow. The network's lock guards it.
	logged map[string]bool
	// redirects is set while a registry is being served.
	redirects *redirectTransport
}

func (f *flow) Intercept(call netpolicy.Call) *gateway.Interception {
	f.network.mu.Lock()
	defer f.network.mu.Unlock()
	in := &interception{flow: f, call: call, owners: f.sessions, logged: map[string]bool{}}
	target := inject.Target{Host: call.Target(), Port: call.Port, Failed: in.failed}
	for _, s := range in.owners {
		for _, t := range s.command.Tokens {
			if t.Placeholder == "" || !t.BoundTo(call) {
				continue
			}
			target.Resolve = in.resolve
			if t.Rotates {
				target.Middleware = func(next http.RoundTripper) http.RoundTripper { return tokenRenewer{in, s, t, next} }
			}
		}
	}
	guarded := in.guardRegistry(&target)
	inspected := f.destination.call.Inspected
	if !guarded && !inspected && target.Resolve == nil {
		return nil
	}
	if inner := target.Middleware; inspected && inner != nil {
		target.Middleware = func(next http.RoundTripper) http.RoundTripper { return in.inspect(inner(next)) }
	} else if inspected {
		target.Middleware = in.inspect
	}

	how := &gateway.Interception{Serve: func(ctx context.Context, guest net.Conn, dial func(context.Context) (net.Conn, error)) {
		if guarded {
			in.redirects = in.newRedirectTransport()
			defer in.redirects.close()
		}
		target.Dial, target.Roots = dial, in.owners[0].command.Roots()
		// Ask the user only if a yes would stop the interception. A registry, or a host with a
		// secret, is intercepted whatever the answer.
		maySplice := inspected && !guarded && target.Resolve == nil
		if err := f.network.injector.Serve(ctx, guest, target); err != nil && (!maySplice || !in.handleUninspectable(ctx, err)) {
			in.failed(err)
		}
	}}
	if !guarded {
		how.Choose = func(ctx context.Context, first gateway.Opening) gateway.Handling {
			switch target.Plain = first != gateway.OpensTLS; {
			case !target.Plain:
				return gateway.Serve
			case !inspected:
				return gateway.Splice
			}
			return in.handlePlain(ctx, first)
		}
	}
	return how
}

func (in *interception) resolve(ctx context.Context, p inject.Placeholder) (inject.Value, error) {
	if s, t := in.tokenOf(p); t != nil {
		return in.use(ctx, s, t)
	}
	in.refuse(ctx, nil, refusal{err: inject.ErrUnknown})
	return inject.Value{}, inject.ErrUnknown
}

// use returns a token's value for one request, and records the use or the refusal.
func (in *interception) use(ctx context.Context, s *Session, t *secrets.Token) (value inject.Value, err error) {
	var why string
	if !t.BoundTo(in.call) {
		err = inject.ErrNotBound
	} else if s.life.Err() == nil {
		value, why, err = t.Use(ctx, func(ctx context.Context) (questions.Answer, error) {
			return in.ask(ctx, s, questions.Question{Kind: questions.KindSecret, Secret: t.Name})
		})
	}
	if s.life.Err() != nil {
		err = inject.ErrDead
	}
	if err != nil {
		in.refuse(ctx, s, refusal{secret: t.Name, err: err, once: t.Placeholder == ""})
		return inject.Value{}, fmt.Errorf("secret %s: %w", t.Name, err)
	}
	in.allow(ctx, s, t.Name, "secret "+t.Name+": "+why)
	return value, nil
}

// ask asks the user, and withdraws the question when the request or the command ends.
func (in *interception) ask(ctx context.Context, s *Session, q questions.Question) (questions.Answer, error) {
	ctx, withdraw := context.WithCancel(ctx)
	defer withdraw()
	defer context.AfterFunc(s.life, withdraw)()
	n := in.network
	n.mu.Lock()
	in.awaitOwner(ctx)
	q.Process, q.Package, q.SecretFiles = in.owner.Process, in.owner.Package, in.owner.SecretFiles
	n.mu.Unlock()
	q.Project, q.CommandID, q.Command = n.cfg.Project, s.command.ID, s.command.Line
	q.Host, q.Port = in.call.Target(), in.call.Port
	return n.cfg.Questions.Ask(ctx, q, s.command.CanAsk)
}

// failed records the errors for which fend itself refused to relay. Other errors are
// ordinary network failures, which the program sees.
func (in *interception) failed(err error) {
	_, untrusted := errors.AsType[*inject.CertificateError](err)
	if untrusted || slices.ContainsFunc([]error{inject.ErrMisdirected, inject.ErrNotHTTP, inject.ErrHandshake, inject.ErrUnreadable},
		func(kind error) bool { return errors.Is(err, kind) }) {
		in.refuse(in.network.ctx, nil, refusal{err: err})
	}
}

// maxReplayed is the largest request that is kept, to be sent again with a new token.
const maxReplayed = 32 << 20

// A tokenRenewer reads a token again after a 401, and repeats the request if the token has changed.
type tokenRenewer struct {
	*interception
	session *Session
	token   *secrets.Token
	next    http.RoundTripper
}

func (r tokenRenewer) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, used := request.Context(), r.token.Current(request.Context())
	send := func() (*http.Response, error) { return r.next.RoundTrip(request) }
	replayable := request.ContentLength == 0
	if request.ContentLength > 0 && request.ContentLength <= maxReplayed && r.network.heldBodies.TryAcquire(request.ContentLength) {
		defer r.network.heldBodies.Release(request.ContentLength)
		body := make([]byte, request.ContentLength)
		if _, err := io.ReadFull(request.Body, body); err != nil {
			return nil, err
		}
		replayable, send = true, func() (*http.Response, error) {
			again := request.WithContext(ctx)
			again.Body = io.NopCloser(bytes.NewReader(body))
			return r.next.RoundTrip(again)
		}
	}
	response, err := send()
	if err != nil || response.StatusCode != http.StatusUnauthorized {
		return response, err
	}
	renewed, err := r.token.Renew(ctx, used)
	if err != nil {
		r.note(r.session, facts.SecretFailed{Name: r.token.Name, Cause: err.Error(), Remedy: hint.Of(err)})
	}
	if !renewed || !replayable {
		return response, nil
	}
	response.Body.Close()
	return send()
}
