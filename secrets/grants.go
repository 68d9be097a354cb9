package secrets

import (
	"slices"

	"github.com/fend-dev/fend/internal/jsonstore"
)

var grantsFile = jsonstore.File{Name: "grants.json", Loss: "this project's approvals to use secrets"}

// grants are the secrets that a project may use without a question. Each holds
// only while the stored secret has the same hosts.
type grants struct {
	jsonstore.Header
	Always []Secret `json:"always"`
}

// Granted reports whether the user has said "always" to secret, for the project
// whose state is in stateDir.
func (s *Store) Granted(stateDir string, secret Secret) (bool, error) {
	if stateDir == "" {
		return false, nil
	}
	var stored grants
	err := grantsFile.Read(stateDir, &stored)
	return err == nil && slices.ContainsFunc(stored.Always, func(g Secret) bool { return g.digest() == secret.digest() }), err
}

func (s *Store) grant(stateDir string, secret Secret) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var stored grants
	if err := grantsFile.Read(stateDir, &stored); err != nil {
		return err
	}
	defer s.notifyChanged()
	return grantsFile.Write(stateDir, grants{jsonstore.Current(), append(without(stored.Always, secret.Name), secret)})
}

// Revoke withdraws a project's "always", also from its running commands, and
// reports whether there was one.
func (s *Store) Revoke(stateDir, name string) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var stored grants
	if err := grantsFile.Read(stateDir, &stored); err != nil {
		return false, err
	}
	before := len(stored.Always)
	if stored.Always = without(stored.Always, name); len(stored.Always) == before {
		return false, nil
	}
	defer s.notifyChanged()
	defer s.changes.Add(1)
	return true, grantsFile.Write(stateDir, stored)
}
