package config

import (
	"strings"
	"testing"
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
	if len(c.Notices) != 1 || !strings.Contains(c.Notices[0], ".npmrc:7: mapbox has no effect") || strings.Contains(c.Notices[0], "hunter") {
		t.Errorf("the notices are %q", c.Notices)
	}
}
