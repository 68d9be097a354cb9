package secrets

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/network/inject"
	"github.com/fend-dev/fend/secrets/agents"
	"github.com/fend-dev/fend/secrets/keyring"
)

// A Command is about to run, and may be given secrets.
type Command struct {
	// StateDir is its project's folder on the host. Without one, "always" means once.
	StateDir string
	// Env is the caller's environment, and Keyring the caller's keyring.
	Env     environ.Env
	Keyring keyring.Keyring
	// Flags are the values of --secret, and Listed those of the secrets key.
	Flags, Listed []string
	// Install is set for an install, which does not get the secrets in Listed.
	Install bool
	// Agent, unless nil, adds the token of that coding agent.
	Agent *agents.Agent
	// Args and Variables are what the user typed for the sandbox to see.
	Args      []string
	Variables environ.Env
}

// An Access is the secrets of one command. It does not change once it is open.
type Access struct {
	Tokens []*Token
	// Agent is nil unless the command has a coding agent's token.
	Agent *agents.Session
	// Notices tell of listed secrets that the command does not get. They have hints.
	Notices []facts.Fact
}

// Open decides which secrets a command has. It reads the values of those named on the command line at
// once, so that an error shows before the command starts. The others are read once they are approved.
func (s *Store) Open(ctx context.Context, c Command) (*Access, error) {
	a := &Access{}
	stored, err := s.List()
	if err != nil {
		if len(c.Flags) > 0 || c.Agent != nil {
			return nil, err
		}
		a.Notices = append(a.Notices, facts.SecretsUnreadable{Err: err})
		return a, nil
	}
	for _, flag := range c.Flags {
		if err := a.addTyped(s, c, flag); err != nil {
			return nil, fmt.Errorf("--secret: %w", err)
		}
	}
	var forAgent *Token
	if c.Agent != nil {
		if forAgent, err = a.addForAgent(ctx, s, c); err != nil {
			return nil, err
		}
	}
	for _, t := range a.Tokens {
		if err := t.prepare(ctx, c); err != nil {
			return nil, err
		}
	}
	if forAgent != nil {
		a.Agent.Placeholder = string(forAgent.Placeholder)
	}
	for _, secret := range stored {
		_, overridden := c.Variables[secret.Name]
		listed := !c.Install && !overridden && slices.Contains(c.Listed, secret.Name)
		if a.named(secret.Name) == nil && (listed || secret.Registry != "") {
			t := s.storedToken(c, secret)
			if secret.Registry == "" {
				t.Placeholder = inject.NewPlaceholder()
			}
			a.Tokens = append(a.Tokens, t)
		}
	}
	for _, name := range c.Listed {
		if _, overridden := c.Variables[name]; !c.Install && !overridden && a.named(name) == nil {
			a.Notices = append(a.Notices, facts.SecretNotStored{Name: name})
		}
	}
	return a, nil
}

func (a *Access) named(name string) *Token {
	if i := slices.IndexFunc(a.Tokens, func(t *Token) bool { return t.Name == name }); i >= 0 {
		return a.Tokens[i]
	}
	return nil
}

// addTyped adds the secret of one --secret flag. @HOST may choose among a stored secret's hosts but
// not add one, so that a pasted command line cannot send a stored value somewhere new.
func (a *Access) addTyped(s *Store, c Command, flag string) error {
	name, host, hasHost := strings.Cut(flag, "@")
	secret, err := s.Find(name)
	var t *Token
	switch _, isSet := c.Env[name]; {
	case err == nil:
		t = s.storedToken(c, secret)
	case !errors.Is(err, ErrUnknown):
		return err
	case !isSet:
		return hint.Wrap(fmt.Errorf("%s is neither a stored secret nor a variable of yours", name), "%s", facts.StoreSecret(name))
	case !hasHost:
		return hint.Wrap(fmt.Errorf("%s is not stored, so fend does not know its host", name), "name the host, as in `--secret %s@api.example.com`", name)
	default:
		t = variableToken(Secret{Name: name}, c.Env)
	}
	if hasHost {
		typed, err := New(name, host)
		if err != nil {
			return err
		}
		rule := typed.rules()[0]
		if t.store != nil && !slices.ContainsFunc(t.hosts, func(stored netpolicy.Rule) bool { return stored.Covers(rule) }) {
			return hint.Wrap(fmt.Errorf("%s is stored for %s, not for %s", name, strings.Join(secret.Hosts, ", "), rule),
				"%s", facts.RebindSecret(rule.String()))
		}
		t.hosts = []netpolicy.Rule{rule}
	}
	if earlier := a.named(name); earlier != nil {
		earlier.hosts = append(earlier.hosts, t.hosts...)
		return nil
	}
	t.consent = "--secret"
	a.Tokens = append(a.Tokens, t)
	return nil
}

// Variables returns typed, the variables of the --env flags, with the command's placeholders added.
func (a *Access) Variables(typed environ.Env) environ.Env {
	all := environ.Env{}
	if a.Agent != nil {
		maps.Copy(all, a.Agent.Variables())
	}
	maps.Copy(all, typed)
	for _, t := range a.Tokens {
		if t.Placeholder != "" {
			all[t.Name] = string(t.Placeholder)
		}
	}
	return all
}
