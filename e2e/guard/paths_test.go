//go:build linux

package guard_test

import (
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
)

func TestWhatGitAndSymlinksLeadToIsProtected(t *testing.T) {
	t.Parallel()
	harness.EachDriverAndMac(t, func(t *testing.T, driver harness.Driver) {
		p := repository(t, driver, harness.Files{"scripts/check": "", "tools/hooks/x": "", "ci/workflows/a.yml": "", "web/index.js": "", "editor/x": ""})
		targets := []string{"scripts/check", "tools/hooks/x", "team.gitconfig", "ci/workflows/a.yml", "editor/x", "not-yet", "my-hooks"}
		p.Must(t, append([]string{"touch"}, targets...)...)
		host(t, p, `rm not-yet my-hooks
		git config core.hooksPath tools/hooks; git config include.path ../team.gitconfig; git config --global core.hooksPath my-hooks
		ln -s ../../scripts/check .git/hooks/pre-commit; ln -s ci .github; ln -s ../editor web/.vscode; ln -s step .envrc; ln -s not-yet step`)
		for _, target := range targets {
			isHeld(t, p, target)
		}
		p.Run(t, "ln", "-sf", "web/index.js", "step").Expect(t, 0, "modified step")
		p.Must(t, "touch", "scripts/other", "ci/other")
	})
}

func TestAllowWriteLiftsOnePath(t *testing.T) {
	t.Parallel()
	p := repository(t, harness.Process, harness.Files{".vscode/a": "", ".vscode/b": "", "web/index.js": ""})
	web := p.In(p.Join("web"))
	isHeld(t, web, "../.vscode/a")
	for _, path := range []string{"../.vscode/a", "/workspace/.vscode/a", p.Join(".vscode/a")} {
		got := web.Run(t, "--allow-write", path, "sh", "-c", "echo 1 | tee -a ../.vscode/?").Expect(t, 0, "modified .vscode/b")
		lacks(t, got, "modified .vscode/a")
	}
	web.Run(t, "--allow-write", "../../home", "touch", "ran").Expect(t, 125, "outside the project", "hint: ")
	absent(t, web, "ran")
	equal(t, p.Read(t, ".vscode/a")+p.Read(t, ".vscode/b"), "# written\n1\n1\n1\n")
	web.Run(t, "-q", "rm", "../.vscode/b").Expect(t, 0, "deleted  .vscode/b")
}

func TestFileKeysNarrowAtOnceAndWidenAfterTrust(t *testing.T) {
	t.Parallel()
	harness.EachDriverAndMac(t, func(t *testing.T, driver harness.Driver) {
		p := repository(t, driver, harness.Files{"vault/key": "canary", "migrations/1.sql": "", ".vscode/a": "", "web/.idea/a": "", "cache/host": ""})
		host(t, p, "ln -s vault secrets")
		p.Run(t, "cat", "vault/key").Prints(t, "canary")
		p.Write(t, harness.Files{".fend.toml": `[files]
deny_read = ["secrets/**"]
deny_write = ["migrations/**"]
allow_write = [".vscode/**"]
allow_git = true
private = ["cache", "web"]
`})
		lacks(t, p.Run(t, "cat", "secrets/key", "vault/key").Expect(t, 1, "refused to read vault/key", "no flag permits"), "canary")
		p.Run(t, "--allow-write", "migrations", "rm", "migrations/1.sql").Expect(t, 1, "files.deny_write")
		p.Run(t, "sh", "-c", "mkdir -p cache; touch cache/guest; ls cache; ls -A web").Expect(t, 0, "web stays on the host").Prints(t, "guest\n.idea\n")
		absent(t, p, "cache/guest")

		p.Run(t, "sh", "-c", "touch .vscode/new && git tag v1").Expect(t, 128, "ignoring files.allow_write, files.allow_git", "refused", "added    .vscode/new")
		p.Must(t, "trust", "-y")
		p.Must(t, "sh", "-c", "touch .vscode/new && git tag v1")
		p.Read(t, ".vscode/new")

		p.Write(t, harness.Files{".fend.toml": "files.private = ['.git/hooks']"})
		p.Run(t, "true").Expect(t, 125, ".fend.toml:1", "cannot be private")
	})
}

func TestHostWaitsOnNoPipeAndFollowsNoLinkOut(t *testing.T) {
	t.Parallel()
	p := repository(t, harness.Process, harness.Files{"lib/.git/HEAD": "", "node_modules/a/x": "", "npm": "#!/bin/sh\nexit 3"})
	p.In(p.Home).Write(t, harness.Files{"outside": "[core]\nhooksPath = canary\n", "packages/@esbuild/darwin-arm64/x": ""})
	host(t, p, `git config include.path ../pipe; git config --add include.path ../out
		mkfifo pipe lib/.git/config lib/.git/commondir .envrc node_modules/@pipe; mkdir web; mkfifo web/.git web/package.json
		ln -s ~/outside out; ln -s pipe .env.pem; ln -s ~/packages web/node_modules; ln -s ~ .vscode`)
	p.Must(t, "touch", "canary")
	// To fend this is an install, which fails.
	p.Run(t, "./npm", "install").Expect(t, 3)
	p.Write(t, harness.Files{".fend.toml": ""}) // else web, with its .git, is the root
	lacks(t, p.In(p.Join("web")).Run(t, "../npm", "install").Expect(t, 3), "darwin")
}

func TestAnotherSystemsBinaryIsNamed(t *testing.T) {
	t.Parallel()
	p := newUser(t, harness.Process).Project(t, "shop", harness.Files{"node_modules/@esbuild/darwin-arm64/bin/esbuild": "\xcf\xfa\xed\xfe\x00"})
	host(t, p, "chmod +x node_modules/@esbuild/*/bin/esbuild")
	got := p.Run(t, "sh", "-c", "node_modules/@esbuild/*/bin/esbuild --version")
	got.Expect(t, 126, "node_modules was installed for macOS", "`fend npm install`", `private = ["node_modules"]`)
}
