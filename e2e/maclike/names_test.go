//go:build linux

package maclike_test

import (
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
)

// The steps share one VM.
func TestEverySpellingIsOneName(t *testing.T) {
	harness.Slow(t)
	p := harness.NewUser(t, harness.MacLike).Project(t, "app", harness.Files{
		".fend.toml":      "[files]\nprivate = [\"web/caf\u00e9\", \"out\"]\ndeny_read = [\"vault/cl\u00e9\"]\n",
		"web/caf\u00e9/x": "the host's\n", "plain/caf\u00e9/x": "shared\n", "vault/cl\u00e9": "canary\n",
		"app/.npmrc": "_auth=canary\nfund=false\n", "app/.envrc": "one\n", "app/.vscode/a": "one\n", "app/.vscode/b": "",
	})
	sh := func(t *testing.T, script string) harness.Result { return p.Run(t, "sh", "-c", script) }

	t.Run("a private folder of the host", func(t *testing.T) {
		sh(t, "cat PLAIN/CAFE\u0301/X WEB/CAFE\u0301/X; ls WEB; mv -T WEB moved; cat moved/*/x; rmdir moved").Prints(t, "shared\n")
		harness.Equal(t, "the host's file", p.Read(t, "web/caf\u00e9/x"), "the host's\n")
	})
	t.Run("a private folder that the host lacks", func(t *testing.T) {
		sh(t, "mkdir staged; echo planted >staged/x; mv staged OUT; cat out/x Out/x").Prints(t, "planted\nplanted\n")
		p.Host(t, "ls | grep -i out").Expect(t, 1)
	})
	t.Run("an unreadable file and a masked one", func(t *testing.T) {
		sh(t, "cat VAULT/CLE\u0301 APP/.NPMRC; ls -A app").Prints(t, "fund=false\n.envrc\n.npmrc\n.vscode\n")
	})
	t.Run("held changes", func(t *testing.T) {
		sh(t, `echo two >>APP/.ENVRC; echo three >>app/.envrc; echo two >>app/.VSCODE/A; rm App/.vscode/B
			echo new >app/.vscode/New; cat app/.Envrc app/.vscode/a APP/.VSCODE/NEW; ls APP/.VSCODE; test ! -e app/.vscode/b`).
			Expect(t, 0, "held back").Prints(t, "one\ntwo\nthree\none\ntwo\nnew\nNew\na\n")
		const state = "cd app; cat .envrc .vscode/a; ls -A . .vscode"
		p.Host(t, state).Prints(t, "one\none\n.:\n.envrc\n.npmrc\n.vscode\n\n.vscode:\na\nb\n")
		p.Must(t, "changes", "apply", "-y")
		p.Host(t, state).Prints(t, "one\ntwo\nthree\none\ntwo\n.:\n.envrc\n.npmrc\n.vscode\n\n.vscode:\nNew\na\n")
	})
	t.Run("a held rename to another spelling", func(t *testing.T) {
		sh(t, "cd app/.vscode; perl -e 'rename(q(a), q(A)) or die $!'; ls; cat A").Expect(t, 0, "held back").Prints(t, "A\nNew\none\ntwo\n")
		p.Host(t, "fend changes apply -y >/dev/null; ls app/.vscode").Prints(t, "A\nNew\n")
	})
	t.Run("a worktree's rewritten file", func(t *testing.T) {
		main := p.Project(t, "main", nil)
		main.Host(t, "git init -q; git add .; git -c user.name=Ada -c user.email=ada@example.test commit -qm first; git worktree add -q ../wt").Expect(t, 0)
		wt := p.In(p.Dir + "/wt")
		wt.Write(t, harness.Files{".git": "gitdir: ../main/.git/worktrees/wt\n"})
		shown := "gitdir: " + main.Join(".git/worktrees/wt") + "\n"
		wt.Run(t, "cat", ".GIT", ".git").Prints(t, shown+shown)
	})
}
