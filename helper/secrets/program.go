package secrets

import (
	"slices"

	"github.com/fend-dev/fend/internal/jsonstore"
)

var programsFile = jsonstore.File{Name: "claude.json", Loss: "the sandbox's Claude Code, which is then installed again"}

// programs are the fingerprints of fend's own installs of Claude Code, newest
// last. There are several, since each kind of sandbox has a home of its own.
type programs struct {
	jsonstore.Header
	Fingerprints []string `json:"fingerprints"`
}

const maxPrograms = 4

// TrustProgram records the fingerprint of a fresh install of Claude Code, for the
// project whose state is in stateDir.
func (s *Store) TrustProgram(stateDir, fingerprint string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var stored programs
	if err := programsFile.Read(stateDir, &stored); err != nil {
		return err
	}
	kept := append(slices.DeleteFunc(stored.Fingerprints, func(f string) bool { return f == fingerprint }), fingerprint)
	return programsFile.Write(stateDir, programs{jsonstore.Current(), kept[max(0, len(kept)-maxPrograms):]})
}

// TrustsProgram reports whether [Store.TrustProgram] has recorded the fingerprint.
func (s *Store) TrustsProgram(stateDir, fingerprint string) (bool, error) {
	var stored programs
	err := programsFile.Read(stateDir, &stored)
	return err == nil && slices.Contains(stored.Fingerprints, fingerprint), err
}
