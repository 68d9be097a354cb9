//go:build linux

package changes_test

import (
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
)

func TestEveryManagersSettingsHideTheirTokens(t *testing.T) {
	t.Parallel()
	files := harness.Files{
		".yarnrc":     "\"//registry.example.test/:_authToken\" canary\nignore-engines true\n",
		"bunfig.toml": "[install.scopes]\nacme = { url = \"https://registry.example.test\", token = \"canary\" }\n",
	}
	p := project(t, harness.Process, files)
	for name, kept := range map[string]string{".yarnrc": "ignore-engines", "bunfig.toml": "acme"} {
		seen := p.Must(t, "cat", name)
		harness.Lacks(t, seen, "canary")
		harness.Contains(t, seen, kept)
		p.Run(t, "--allow-write", name, "cat", name).Prints(t, files[name])

		p.Run(t, "sh", "-c", "echo '# a note' >> "+name).Expect(t, 0, "held back")
		p.Must(t, "changes", "apply", "-y")
		harness.Equal(t, name+" after an edit", p.Read(t, name), files[name]+"# a note\n")
	}
}
