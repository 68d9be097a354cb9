//go:build linux

package vetting_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
)

func TestTheUsersRestrictionsHoldInside(t *testing.T) {
	for name, c := range map[string]struct{ file, text, variable string }{
		"npm":   {".npmrc", "strict-allow-scripts=true", "npm_config_ignore_scripts=true"},
		"pnpm":  {".config/pnpm/config.yaml", "ignoreScripts: true", ""},
		"yarn":  {".yarnrc", "--install.ignore-scripts true", ""},
		"berry": {".yarnrc.yml", "enableNetwork: false", "YARN_ENABLE_SCRIPTS=0"},
		"bun":   {".bunfig.toml", "[install]\nignoreScripts = true", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			// A variable wins over the project's own files, as it does on the host.
			p := w.project(t, managers[name], `"clean": "1.0.0"`, harness.Files{".npmrc": "ignore-scripts=false\n"})
			if name != "npm" {
				p.Host(t, "rm .npmrc")
			}
			runsScripts := func(p harness.Folder) bool {
				p.Host(t, "rm -rf node_modules .yarn; : >ran.log")
				t.Log(p.Run(t, managers[name].program(), "install"))
				return strings.Contains(p.Read(t, "ran.log"), "clean")
			}
			home := w.In(w.Home)
			before, _ := os.ReadFile(filepath.Join(w.Home, c.file))
			home.Write(t, harness.Files{c.file: string(before) + "\n" + c.text + "\n"})
			if runsScripts(p) {
				t.Errorf("the script ran despite %s in ~/%s", c.text, c.file)
			}
			home.Write(t, harness.Files{c.file: string(before)})
			if c.variable != "" && runsScripts(p.With(c.variable)) {
				t.Errorf("the script ran despite %s", c.variable)
			}
			if !runsScripts(p) {
				t.Error("the script does not run without the setting either")
			}
		})
	}
}
