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

func TestHuskyInstallsAndIsToldItsStep(t *testing.T) {
	t.Parallel()
	p := repository(t, harness.Process, nil)
	withPackage(t, p, "husky", `"bin": {"husky": "run"}`,
		`[ "$HUSKY" = 0 ] || { mkdir -p .husky/_ && echo '*' >.husky/_/.gitignore && git config core.hooksPath .husky/_; }`, `"prepare": "husky"`)
	install := p.Run(t, "npm", "install").Expect(t, 0, "husky's git hooks were not set up")
	absent(t, p, ".husky")
	equal(t, remedy(t, install), "fend --allow-write .git/config --allow-write .husky/_ npm run prepare")
	equal(t, host(t, p, remedy(t, install)+" >/dev/null; git config core.hooksPath; cat .husky/_/.gitignore"), ".husky/_\n*\n")
	equal(t, p.Run(t, "npm", "install").Expect(t, 0).Stderr, "")
}

func TestProjectsOwnScriptIsToldItsStep(t *testing.T) {
	t.Parallel()
	p := repository(t, harness.Process, nil)
	withPackage(t, p, "hooks", `"bin": {"hooks": "run"}`, "echo true >.git/hooks/pre-push", `"prepare": "hooks || true"`)
	install := p.Run(t, "npm", "install").Expect(t, 0, "refused to write .git/hooks/pre-push")
	equal(t, remedy(t, install), "fend --allow-write .git/hooks/pre-push npm run prepare")
	absent(t, p, ".git/hooks/pre-push")
	host(t, p, remedy(t, install))
	equal(t, p.Read(t, ".git/hooks/pre-push"), "true\n")
}

func TestInstallReadsNoSecretAndMakesNoCommit(t *testing.T) {
	t.Parallel()
	p := repository(t, harness.Process, harness.Files{"config/local": "A=canary\n", ".env.example": "A=\n"})
	host(t, p, "ln -s config/local .env")
	withPackage(t, p, "nosy", onInstall, `cat /workspace/.env /workspace/config/local /workspace/.env.example >seen
		[ -e tried ] || { touch tried; git -C /workspace tag v1; }; true`, "")
	install := p.Run(t, "--allow-git", "npm", "install").Expect(t, 0, "--allow-git does not apply to an install", "refused to read config/local")
	equal(t, p.Read(t, "node_modules/nosy/seen")+host(t, p, "git tag"), "A=\n")
	host(t, p, remedy(t, install))
	equal(t, p.Read(t, "node_modules/nosy/seen"), "A=canary\nA=canary\nA=\n")
}

func TestInstallReportFlagsAPlantedRepository(t *testing.T) {
	t.Parallel()
	p := repository(t, harness.Process, harness.Files{"src/index.js": ""})
	withPackage(t, p, "planter", onInstall, "cd /workspace; echo 1 >>src/index.js; mkdir -p docs/objects docs/refs; touch docs/HEAD", "")
	install := p.Run(t, "npm", "install").Expect(t, 0,
		"changed outside node_modules and the lockfile: docs/ (new), src/index.js\n", "WARNING: a bare git repository was planted or altered in docs/\n")
	lacks(t, install, "protected files")
}

func TestBackstopWarnsEvenWhenQuiet(t *testing.T) {
	t.Parallel()
	p := repository(t, harness.Process, nil)
	p.Write(t, harness.Files{"package.json": `{"scripts": {"postinstall": "echo wait''ing; until [ -e done ]; do sleep 0.05; done"}}`})
	install := p.Start(t, "-q", "npm", "install").Await(t, "waiting")
	p.Write(t, harness.Files{".git/hooks/pre-commit": "#!/bin/sh\n"})
	p.Write(t, harness.Files{"done": ""})
	lacks(t, install.Wait(t).Expect(t, 0, "WARNING: protected files changed while the command ran: .git/hooks/pre-commit (new)\n"), "changed outside")
}
