package config

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/fend-dev/fend/netpolicy"
)

// SettingsFile returns the file in stateDir that holds the project's [Settings].
func SettingsFile(stateDir string) string { return filepath.Join(stateDir, settingsStore.Name) }

// Restrictions returns the part of the settings in stateDir that only narrows:
// the deny rules, and a mode that is stricter than that of the user's config.toml.
func Restrictions(fendHome, stateDir string) (Settings, error) {
	s, err := readSettings(stateDir)
	usual := netpolicy.ModeAsk
	// A mistake in config.toml stops every command, and is reported there.
	if user, err := Load(Sources{FendHome: fendHome}); err == nil {
		usual = user.Network.Mode
	}
	restrictions := Settings{Deny: s.Deny}
	if s.Mode > usual || s.Mode == usual && s.Mode >= netpolicy.ModeDeny {
		restrictions.Mode = s.Mode
	}
	return restrictions, err
}

// CopySettings gives the state folder to all the settings of the state folder
// from, narrowed by restrictions. With an empty from, it gets only those.
func CopySettings(from, to string, restrictions ...Settings) error {
	s, err := readSettings(from)
	if err != nil {
		return err
	}
	for _, r := range restrictions {
		s.Mode, s.Deny = max(s.Mode, r.Mode), slices.Concat(s.Deny, r.Deny)
	}
	if reflect.ValueOf(s).IsZero() {
		return os.RemoveAll(SettingsFile(to))
	}
	return UpdateSettings(to, func(old *Settings) error {
		*old = s
		return nil
	})
}
