package config

import (
	"strings"
	"testing"

	"github.com/fend-dev/fend/internal/facts"
)

func TestRestrictionsOfNpmCross(t *testing.T) {
	m := newMachine(t)
	m.Env["npm_config_omit"] = "peer"
	m.write(t, "home/.npmrc", `strict-allow-scripts=true
allow-scripts=esbuild
allow-scripts[]=@acme/native
min-release-age-exclude[] = "@acme/*"
omit[]=dev
init-author-name=Ada
mapbox=hunter
`)
	c := m.load(t)
	expect(t, "npmrc", string(c.Npmrc()), `allow-scripts[]=esbuild
allow-scripts[]=@acme/native
min-release-age-exclude[]=@acme/*
omit=peer
strict-allow-scripts=true
`)
	if len(c.Notices) != 1 || !strings.Contains(c.Notices[0].Message().Text, ".npmrc:7: mapbox has no effect") || strings.Contains(c.Notices[0].Message().Text, "hunter") {
		t.Errorf("the notices are %q", facts.Texts(c.Notices))
	}
}
