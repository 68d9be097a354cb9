//go:build linux

package guard_test

import (
	"fmt"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
)

// withPackage adds a local package to the project, as a tarball with one program.
func withPackage(t *testing.T, p harness.Folder, name, manifest, program, scripts string) {
	t.Helper()
	source := p.In(p.Dir + "/source")
	source.Write(t, harness.Files{
		"package/package.json": fmt.Sprintf(`{"name": %q, "version": "1.0.0", %s}`, name, manifest),
		"package/run":          "#!/bin/sh\n" + program,
	})
	host(t, source, "tar czf ../shop/package.tgz package")
	p.Write(t, harness.Files{
		"package.json": fmt.Sprintf(`{"name": "app", "version": "1.0.0", "dependencies": {%q: "file:package.tgz"}, "scripts": {%s}}`, name, scripts),
	})
}

const onInstall = `"scripts": {"postinstall": "./run"}`

func TestHooksThatAnInstallSetsUpAreOneHeldChange(t *testing.T) {
	t.Parallel()
	p := repository(t, harness.Process, nil)
	withPackage(t, p, "husky", `"bin": {"husky": "run"}`,
		`mkdir -p .husky/_ && echo '*' >.husky/_/.gitignore && git config core.hooksPath .husky/_`, `"prepare": "husky"`)
	for range 2 {
		p.Run(t, "npm", "install").Expect(t, 0, "modified .git/config", "added    .husky/")
	}
	absent(t, p, ".husky")
	equal(t, host(t, p, "fend changes apply -y >/dev/null; git config core.hooksPath; cat .husky/_/.gitignore"), ".husky/_\n*\n")
	p.Run(t, "changes", "apply", "-y").Expect(t, 125, "no recent command has held changes")
	equal(t, p.Run(t, "npm", "install").Expect(t, 0).Stderr, "")
}

func TestInstallReadsNoSecretAndMakesNoCommit(t *testing.T) {
	t.Parallel()
	harness.EachDriverAndMac(t, func(t *testing.T, driver harness.Driver) {
		p := repository(t, driver, harness.Files{"config/local": "A=canary\n", ".env.example": "A=\n"})
		host(t, p, "ln -s config/local .env")
		withPackage(t, p, "nosy", onInstall, `cat /workspace/.env /workspace/config/local /workspace/.env.example >seen
		[ -e tried ] || { touch tried; git -C /workspace tag v1; }; true`, "")
		install := p.Run(t, "--allow-git", "npm", "install").Expect(t, 0, "--allow-git does not apply to an install", "refused to read config/local")
		equal(t, p.Read(t, "node_modules/nosy/seen")+host(t, p, "git tag"), "A=\n")
		host(t, p, remedy(t, install))
		equal(t, p.Read(t, "node_modules/nosy/seen"), "A=canary\nA=canary\nA=\n")
	})
}

func TestBackstopWarnsEvenWhenQuiet(t *testing.T) {
	t.Parallel()
	p := repository(t, harness.Process, nil)
	p.Write(t, harness.Files{"package.json": `{"scripts": {"postinstall": "echo wait''ing; until [ -e done ]; do sleep 0.05; done"}}`})
	install := p.Start(t, "-q", "npm", "install").Await(t, "waiting")
	p.Write(t, harness.Files{".git/hooks/pre-commit": "#!/bin/sh\n"})
	p.Write(t, harness.Files{"done": ""})
	install.Wait(t).Expect(t, 0, "WARNING: protected files changed while the command ran: .git/hooks/pre-commit\n")
}
