package config

import (
	"strings"
	"testing"

	"github.com/fend-dev/fend/internal/hint"
)

func TestAProjectMayOnlyLengthenTheReleaseAge(t *testing.T) {
	for _, c := range []struct {
		user, project, want string
		untrusted           int
	}{
		{"", "", "{24h []}", 0},
		{`min_age = "OFF"`, "", "{off []}", 0},
		{"", `min_age = "1w"`, "{7d []}", 0},
		{`min_age = "90m"`, `min_age = "2h"`, "{2h []}", 0},
		{"", `min_age = "2h"`, "{24h []}", 1},
		{"", `min_age = "off"`, "{24h []}", 1},
		{"", `min_age = "0"`, "{24h []}", 1},
		{`min_age_exclude = ["@acme/*"]`, `min_age_exclude = ["@acme/*", "left-pad", "@other/ui"]`, "{24h [@acme/*]}", 2},
	} {
		m := newMachine(t)
		m.write(t, userTOML, "[audit]\n"+c.user)
		m.write(t, projectTOML, "[audit]\n"+c.project)
		got := m.load(t)
		expect(t, c.user+" and "+c.project, got.ReleaseAge, c.want)
		if len(got.Untrusted) != c.untrusted {
			t.Errorf("%s needs trust for %v", c.project, got.Untrusted)
		}
	}
}

func TestABadReleaseAgeIsRefusedWithARemedy(t *testing.T) {
	for _, line := range []string{
		`min_age = 24`, `min_age = false`, `min_age = "24"`, `min_age = "-1h"`, `min_age = ""`, `min_age_exclude = "left-pad"`,
		`min_age_exclude = ["*"]`, `min_age_exclude = ["@acme"]`, `min_age_exclude = ["a@1.0.0"]`, `min_age_exclude = ["a, b"]`,
	} {
		m := newMachine(t)
		m.write(t, userTOML, "[audit]\n"+line)
		if _, err := Load(m.Sources); hint.Of(err) == "" || !strings.Contains(err.Error(), "config.toml:2: audit.min_age") {
			t.Errorf("%s: got %v", line, err)
		}
	}
}
