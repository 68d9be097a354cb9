package secrets

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/network/inject"
	"github.com/fend-dev/fend/secrets/agents"
)

// addForAgent gives a coding agent the first kind of token that the user has. One
// that they named on the command line comes before any other.
func (a *Access) addForAgent(ctx context.Context, s *Store, c Command) (*Token, error) {
	kinds := c.Agent.Credentials
	if i := slices.IndexFunc(kinds, func(k agents.Credential) bool { return a.named(k.Name) != nil || c.Variables[k.Name] != "" }); i >= 0 {
		kinds = kinds[i : i+1]
	}
	failure := fmt.Errorf("you are not logged in to %s on this machine", c.Agent.Title)
	passedOver := false
	for _, kind := range kinds {
		t, account, err := a.agentToken(ctx, s, c, kind)
		if err != nil {
			if !errors.Is(err, agents.ErrNoLogin) {
				failure, passedOver = err, true
			}
			continue
		}
		if passedOver {
			a.Notices = append(a.Notices, facts.OtherCredentialUsed{Name: kind.Name, Err: failure})
		}
		if a.named(kind.Name) == nil {
			t.consent, a.Tokens = "fend "+c.Agent.Name, append(a.Tokens, t)
		}
		a.Agent = &agents.Session{Agent: c.Agent, Credential: &kind, Facts: account}
		t.modelAPI, err = modelAPI(t.hosts, kind.ModelAPI)
		return t, err
	}
	if hint.Of(failure) == "" {
		failure = hint.Wrap(failure, "%s", c.Agent.LogIn)
	}
	return nil, failure
}

// agentToken prefers a token that the user named, stored or exported to the one from the agent's login
// on the host.
func (a *Access) agentToken(ctx context.Context, s *Store, c Command, kind agents.Credential) (_ *Token, facts map[string]string, _ error) {
	secret := Secret{Name: kind.Name, Hosts: kind.Hosts}
	switch stored, err := s.Find(kind.Name); {
	case a.named(kind.Name) != nil:
		return a.named(kind.Name), nil, nil
	case c.Variables[kind.Name] != "":
		return variableToken(secret, c.Variables), nil, nil
	case kind.Login != nil && len(kind.Login.Facts) > 0: // the agent also needs the login's other fields
	case err == nil:
		return s.storedToken(c, stored), nil, nil
	case c.Env[kind.Name] != "":
		return variableToken(secret, c.Env), nil, nil
	case kind.Login == nil:
		return nil, nil, agents.ErrNoLogin
	}
	token, facts, err := readLogin(ctx, c, kind)
	t := newToken(secret, func(ctx context.Context) (inject.Value, error) {
		token, _, err := readLogin(ctx, c, kind)
		return token, err
	})
	t.Rotates, t.value = true, token
	return t, facts, err
}

func readLogin(ctx context.Context, c Command, kind agents.Credential) (inject.Value, map[string]string, error) {
	text, facts, err := kind.Login.Read(ctx, c.Keyring, c.Env, time.Now())
	switch {
	case errors.Is(err, agents.ErrExpired):
		return inject.Value{}, nil, hint.Wrap(fmt.Errorf("your login to %s has expired", c.Agent.Title), "%s", c.Agent.LogIn)
	case err != nil:
		return inject.Value{}, nil, fmt.Errorf("read your login to %s: %w", c.Agent.Title, err)
	}
	token, err := newValue(kind.Name, text)
	return token, facts, err
}

// modelAPI returns each of paths on each of a token's hosts.
func modelAPI(hosts []netpolicy.Rule, paths []string) ([]netpolicy.PathRule, error) {
	var texts []string
	for _, host := range hosts {
		for _, path := range paths {
			texts = append(texts, host.String()+path)
		}
	}
	return netpolicy.ParsePathRules(texts)
}
