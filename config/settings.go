package config

import (
	"fmt"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/jsonstore"
	"github.com/fend-dev/fend/netpolicy"
)

// Format 2 added allow_read.
var settingsStore = jsonstore.File{Name: "settings.json", Format: 2, Loss: facts.NetSettingsLoss}

// Settings are what the user chose for one project. They are kept on the host,
// where no sandbox can change them. A zero Mode leaves the mode to other layers.
type Settings struct {
	Mode        netpolicy.Mode
	Allow, Deny []netpolicy.Rule
	AllowRead   []netpolicy.PathRule
}

type storedSettings struct {
	jsonstore.Header
	Mode      string   `json:"mode,omitempty"`
	Allow     []string `json:"allow,omitempty"`
	Deny      []string `json:"deny,omitempty"`
	AllowRead []string `json:"allow_read,omitempty"`
}

// UpdateSettings lets change edit the settings in stateDir, and saves them with
// each rule once. If change fails, nothing is saved. Updates take turns, also
// across processes, and a reader sees either the old settings or the new.
func UpdateSettings(stateDir string, change func(*Settings) error) error {
	return settingsStore.Update(stateDir, func() (any, error) {
		s, err := readSettings(stateDir)
		if err != nil {
			return nil, err
		}
		if err := change(&s); err != nil {
			return nil, err
		}
		stored := storedSettings{Header: settingsStore.Header(), Allow: ruleStrings(s.Allow), AllowRead: ruleStrings(s.AllowRead), Deny: ruleStrings(s.Deny)}
		if s.Mode != 0 {
			stored.Mode = s.Mode.String()
		}
		// Refuse to save settings that cannot be read back, because they would stop every later command.
		_, err = stored.parse()
		return stored, err
	})
}

func readSettings(stateDir string) (Settings, error) {
	var stored storedSettings
	if err := settingsStore.Read(stateDir, &stored); err != nil {
		return Settings{}, err
	}
	s, err := stored.parse()
	return s, settingsStore.Damaged(stateDir, err)
}

func (stored storedSettings) parse() (s Settings, err error) {
	if stored.Mode != "" {
		if s.Mode, err = netpolicy.ParseMode(stored.Mode); err != nil {
			return Settings{}, err
		}
	}
	if s.Allow, err = netpolicy.ParseRules(stored.Allow); err != nil {
		return Settings{}, err
	}
	if s.AllowRead, err = netpolicy.ParsePathRules(stored.AllowRead); err != nil {
		return Settings{}, err
	}
	s.Deny, err = netpolicy.ParseRules(stored.Deny)
	return s, err
}

func ruleStrings[R fmt.Stringer](rules []R) []string {
	var texts []string
	seen := map[string]bool{}
	for _, rule := range rules {
		if text := rule.String(); !seen[text] {
			seen[text] = true
			texts = append(texts, text)
		}
	}
	return texts
}
