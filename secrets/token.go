package secrets

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/questions"
	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/network/inject"
)

// A Token is one secret of one command. Its methods may be called from any goroutine.
type Token struct {
	Secret
	// Placeholder is empty for a registry's token, which the gateway adds by itself.
	Placeholder inject.Placeholder
	// Rotates marks a value that another program replaces from time to time.
	Rotates bool

	hosts []netpolicy.Rule
	// modelAPI is set for a coding agent's token.
	modelAPI []netpolicy.PathRule
	read     func(context.Context) (inject.Value, error)
	// consent is how the user allowed it beforehand, if they did.
	consent string
	// store is nil unless the value is a stored secret.
	store    *Store
	stateDir string

	// lock guards the fields below. It is a channel so that a wait for it can be cancelled.
	lock    chan struct{}
	changes uint64
	allowed string
	refused error
	value   inject.Value
}

func newToken(secret Secret, read func(context.Context) (inject.Value, error)) *Token {
	return &Token{Secret: secret, hosts: secret.rules(), read: read, lock: make(chan struct{}, 1)}
}

func variableToken(secret Secret, env environ.Env) *Token {
	return newToken(secret, func(context.Context) (inject.Value, error) { return newValue(secret.Name, env[secret.Name]) })
}

func (s *Store) storedToken(c Command, secret Secret) *Token {
	t := newToken(secret, func(ctx context.Context) (inject.Value, error) { return s.value(ctx, c.Keyring, secret) })
	t.store, t.stateDir, t.changes = s, c.StateDir, s.changes.Load()
	return t
}

// minDetectableLength is the length from which a value is unlikely to appear in an argument by chance.
const minDetectableLength = 8

// prepare reads the value of a token that the user has consented to, and makes its placeholder. It
// fails if the command's arguments or variables contain the real value.
func (t *Token) prepare(ctx context.Context, c Command) (err error) {
	if t.value.IsZero() {
		if t.value, err = t.read(ctx); err != nil {
			return err
		}
	}
	if t.Registry == "" {
		t.Placeholder = inject.NewPlaceholderLike(t.value)
	}
	typed := slices.Clone(c.Args)
	for name, value := range c.Variables {
		if name != t.Name || t.Placeholder == "" {
			typed = append(typed, value)
		}
	}
	if value := t.value.Reveal(); len(value) >= minDetectableLength && slices.ContainsFunc(typed, func(text string) bool { return strings.Contains(text, value) }) {
		return hint.Wrap(fmt.Errorf("the command's arguments or variables hold the real value of %s, which the sandbox must not see", t.Name),
			"if your shell put it there, leave that to the sandbox's: sh -c '… $%s …'", t.Name)
	}
	return nil
}

// BoundTo reports whether call's host may receive the value.
func (t *Token) BoundTo(call netpolicy.Call) bool {
	return slices.ContainsFunc(t.hosts, func(r netpolicy.Rule) bool { return r.Names(call) })
}

// ForPolicy describes the token to the network policy.
func (t *Token) ForPolicy() netpolicy.Secret {
	return netpolicy.Secret{Name: t.Name, Hosts: t.hosts, ModelAPI: t.modelAPI}
}

// Typed reports whether the user asked for the token on the command line.
func (t *Token) Typed() bool { return t.consent != "" }

// Use returns the value, and a word for the log that says why it may be used. If the user has not
// decided yet it calls ask, for one caller at a time.
func (t *Token) Use(ctx context.Context, ask func(context.Context) (questions.Answer, error)) (value inject.Value, why string, err error) {
	select {
	case t.lock <- struct{}{}:
		defer func() { <-t.lock }()
	case <-ctx.Done():
		return value, "", ctx.Err()
	}
	if err := t.followStore(); err != nil {
		return value, "", err
	}
	if t.allowed == "" && t.refused == nil {
		if err := t.approve(ctx, ask); err != nil {
			return value, "", err
		}
	}
	if t.refused == nil && t.value.IsZero() {
		// A keyring's dialog that was dismissed must not come back with each request.
		if t.value, err = t.read(ctx); ctx.Err() != nil {
			return value, "", ctx.Err()
		}
		t.refused = err
	}
	if t.refused != nil {
		return value, "", t.refused
	}
	return t.value, t.allowed, nil
}

// followStore lets `secret set`, `rm` and `revoke` reach a running command.
func (t *Token) followStore() error {
	if t.store == nil {
		return nil
	}
	changes := t.store.changes.Load()
	if changes == t.changes {
		return nil
	}
	if now, err := t.store.Find(t.Name); err != nil || now.digest() != t.digest() {
		return hint.Wrap(errors.New("it was removed, or its hosts were changed"), "run the command again")
	}
	t.changes, t.value = changes, inject.Value{}
	if t.allowed == questions.Always.String() {
		t.allowed = ""
	}
	return nil
}

func (t *Token) approve(ctx context.Context, ask func(context.Context) (questions.Answer, error)) error {
	if t.Typed() {
		t.allowed = t.consent
		return nil
	}
	granted, err := t.store.Granted(t.stateDir, t.Secret)
	if err != nil {
		return err
	}
	answer := questions.Always
	if !granted {
		answer, err = ask(ctx)
	}
	switch {
	case errors.Is(err, questions.ErrUnanswered):
		t.refused = t.withConsentHint(err)
	case err != nil:
		// Nobody has turned it down, so a later request may ask again.
		return t.withConsentHint(err)
	case answer == questions.Deny:
		t.refused = t.withConsentHint(errors.New("denied"))
	case answer == questions.Always && !granted && (t.stateDir == "" || t.store.grant(t.stateDir, t.Secret) != nil):
		t.allowed = questions.Once.String()
	default:
		t.allowed = answer.String()
	}
	return nil
}

func (t *Token) withConsentHint(err error) error {
	return hint.Wrap(err, "%s", facts.AllowSecret(t.Name))
}

// Current returns the value that was last read, for [Token.Renew].
func (t *Token) Current(ctx context.Context) inject.Value {
	select {
	case t.lock <- struct{}{}:
		defer func() { <-t.lock }()
		return t.value
	case <-ctx.Done():
		return inject.Value{}
	}
}

// Renew reads the value again, and reports whether it now differs from rejected.
func (t *Token) Renew(ctx context.Context, rejected inject.Value) (bool, error) {
	value, err := t.read(ctx)
	if err != nil || value.Reveal() == rejected.Reveal() {
		return false, err
	}
	select {
	case t.lock <- struct{}{}:
		t.value = value
		<-t.lock
		return true, nil
	case <-ctx.Done():
		return false, ctx.Err()
	}
}
