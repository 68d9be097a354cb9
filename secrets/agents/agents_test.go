package agents

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/netpolicy"
)

func TestEachRowIsWellFormed(t *testing.T) {
	var names []string
	for _, agent := range All {
		names = append(names, agent.Name)
		for _, credential := range agent.Credentials {
			argv := Session{Agent: agent, Credential: &credential, Placeholder: "p"}.SettingsArgv(time.Now())
			for i := slices.Index(argv, mergeScript) + 2; i < len(argv); i += 2 {
				if !json.Valid([]byte(argv[i])) {
					t.Errorf("%s: the settings of %s are no JSON", credential.Name, argv[i-1])
				}
			}
			for _, path := range credential.ModelAPI {
				if _, err := netpolicy.ParsePathRule(credential.Hosts[0] + path); err != nil {
					t.Error(err)
				}
			}
		}
	}
	if !slices.Equal(names, guest.Agents) {
		t.Errorf("the agents are %q, and fend's commands know of %q", names, guest.Agents)
	}
}

func TestMergingKeepsTheUsersSettings(t *testing.T) {
	for before, want := range map[string]string{
		"":                                `{"a":{"b":1}}`,
		`{"a": {"b": 0, "c": 2}, "d": 3}`: `{"a":{"b":1,"c":2},"d":3}`,
		`{"a": null}`:                     `{"a":{"b":1}}`,
		"//comment\n{}":                   "//comment{}",
	} {
		path := filepath.Join(t.TempDir(), "settings.json")
		if err := os.WriteFile(path, []byte(before), 0o600); err != nil {
			t.Fatal(err)
		}
		out, err := exec.CommandContext(t.Context(), "python3", "-c", mergeScript, path, `{"a": {"b": 1}}`).CombinedOutput()
		after, _ := os.ReadFile(path)
		if got := strings.Join(strings.Fields(string(after)), ""); err != nil || got != want {
			t.Errorf("%q became %q, want %q (%v %s)", before, got, want, err, out)
		}
	}
}
