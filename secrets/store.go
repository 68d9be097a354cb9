// Package secrets keeps the user's tokens, and decides which command may use which. Values live in the
// system's keyring alone. The [Store] holds their names and hosts, and the projects that the user has
// approved for each. Start with [Store.Open], which gives a command its tokens.
package secrets

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/jsonstore"
	"github.com/fend-dev/fend/network/inject"
	"github.com/fend-dev/fend/secrets/keyring"
)

var indexFile = jsonstore.File{Name: "secrets.json", Loss: "the names and hosts of your secrets, which must then be set again"}

type index struct {
	jsonstore.Header
	Secrets []Secret `json:"secrets"`
}

// A Store is the secrets of one FEND_HOME. Its methods may be called from any
// goroutine, and hold no lock while they wait for the keyring.
type Store struct {
	// Changed, if set, is called after a write to the index or to any grants. It must not block.
	Changed func()

	home string
	// mu serializes writes to the index and to the grants.
	mu sync.Mutex
	// changes counts writes, so that a running command knows when to read the store again.
	changes atomic.Uint64
}

// In returns the store of the helper whose FEND_HOME is home.
func In(home string) *Store {
	if resolved, err := filepath.EvalSymlinks(home); err == nil {
		home = resolved
	}
	return &Store{home: home}
}

// item keeps the secrets of two FEND_HOMEs apart in one keyring. It also ties a
// value to its hosts, so that no edit of the index can send it elsewhere.
func (s *Store) item(secret Secret) keyring.Item {
	sum := sha256.Sum256([]byte(s.home))
	return keyring.Item{Service: fmt.Sprintf("fend-%x", sum[:8]), Account: secret.Name + "-" + secret.digest()}
}

// List returns the stored secrets, by name.
func (s *Store) List() ([]Secret, error) {
	var stored index
	err := indexFile.Read(s.home, &stored)
	return stored.Secrets, err
}

// ErrUnknown is returned for a name that no stored secret has.
var ErrUnknown = errors.New("no such secret")

// Find returns the stored secret of that name.
func (s *Store) Find(name string) (Secret, error) {
	if err := CheckName(name); err != nil {
		return Secret{}, err
	}
	all, err := s.List()
	if err != nil {
		return Secret{}, err
	}
	if i := slices.IndexFunc(all, func(s Secret) bool { return s.Name == name }); i >= 0 {
		return all[i], nil
	}
	return Secret{}, hint.Wrap(fmt.Errorf("%w: %s", ErrUnknown, name), facts.ListSecrets)
}

// Set stores a secret, in place of any of the same name.
func (s *Store) Set(ctx context.Context, ring keyring.Keyring, secret Secret, value string) error {
	old, err := s.Find(secret.Name)
	if err != nil && !errors.Is(err, ErrUnknown) {
		return err
	}
	if _, err := newValue(secret.Name, value); err != nil {
		return err
	}
	if err := ring.Set(ctx, s.item(secret), "fend: "+secret.Name, []byte(value)); err != nil {
		return fmt.Errorf("%s was not stored: %w", secret.Name, err)
	}
	if err := s.change(func(all []Secret) []Secret { return append(without(all, secret.Name), secret) }); err != nil {
		return err
	}
	if old.Name == "" || old.digest() == secret.digest() {
		return nil
	}
	if err := ring.Delete(ctx, s.item(old)); err != nil {
		return fmt.Errorf("%s is stored, but its old value is still in the keyring: %w", secret.Name, err)
	}
	return nil
}

// Remove deletes a secret's value, and then its name.
func (s *Store) Remove(ctx context.Context, ring keyring.Keyring, name string) error {
	secret, err := s.Find(name)
	if err != nil {
		return err
	}
	if err := ring.Delete(ctx, s.item(secret)); err != nil {
		return fmt.Errorf("%s was not removed: %w", name, err)
	}
	return s.change(func(all []Secret) []Secret { return without(all, name) })
}

func (s *Store) value(ctx context.Context, ring keyring.Keyring, secret Secret) (inject.Value, error) {
	value, err := ring.Get(ctx, s.item(secret))
	if errors.Is(err, keyring.ErrNotFound) {
		return inject.Value{}, hint.Wrap(fmt.Errorf("the keyring has no value for %s and its hosts", secret.Name), "store it again with `%s`", secret.setCommand())
	}
	if err != nil {
		return inject.Value{}, fmt.Errorf("read %s: %w", secret.Name, err)
	}
	return newValue(secret.Name, string(value))
}

func (s *Store) change(edit func([]Secret) []Secret) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.notifyChanged()
	defer s.changes.Add(1)
	all, err := s.List()
	if err != nil {
		return err
	}
	all = edit(all)
	slices.SortFunc(all, func(a, b Secret) int { return strings.Compare(a.Name, b.Name) })
	return indexFile.Write(s.home, index{jsonstore.Current(), all})
}

func (s *Store) notifyChanged() {
	if s.Changed != nil {
		s.Changed()
	}
}

func without(all []Secret, name string) []Secret {
	return slices.DeleteFunc(all, func(s Secret) bool { return s.Name == name })
}
