//go:build linux

package nested_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
)

func TestOneGitHookWorksOnBothSides(t *testing.T) {
	p := newProject(t, harness.Process, harness.Files{
		".gitignore":             "node_modules\n",
		"node_modules/.bin/lint": "#!/bin/sh\necho linted in $(hostname) >&2\n",
	})
	p.Host(t, `git init -q && git config user.name Ada && git config user.email ada@example.test &&
		printf '#!/bin/sh\nexec fend npx lint\n' >.git/hooks/pre-commit && chmod +x .git/hooks/pre-commit &&
		git add -A && git commit -qm host`).Expect(t, 0, "linted in fend")
	p.Run(t, "git", "commit", "--allow-empty", "-qm", "sandbox").Expect(t, 0, "linted in fend")
	p.Must(t, "npm", "version", "patch")
	p.Host(t, "git log --format=%s; git status --short").Prints(t, "1.0.1\nsandbox\nhost\n")
}

func TestTheSandboxsFendChangesNoRule(t *testing.T) {
	p := newProject(t, harness.Process, nil)
	p.sh(t, `fend -q -e A=a --env-file .env B=b sh -c 'echo $A $B $PASSWORD'; fend run echo log; fend ./npm install 'cat .env' 2>/dev/null; fend absent; echo $?`).
		Expect(t, 0, "absent: command not found").Prints(t, "a b canary\nlog\n127\n")

	for _, flag := range []string{
		"--network log", "--network off", "--allow a.example.test", "--allow-read a.example.test/x", "--allow-write .vscode", "--allow-git",
		"--min-age off", "--secret TOKEN@a.example.test",
	} {
		p.sh(t, "fend "+flag+" echo ran").Expect(t, 125, flag+" would change the rules", "on the host")
		p.sh(t, "fend "+flag+" echo ran", strings.Fields(flag)...).Prints(t, "ran\n")
	}
	p.sh(t, "fend --isolation vm echo ran").Expect(t, 125, "--isolation vm")

	// The host's help is the list that the sandbox's fend must keep up with.
	commands, flags, _ := strings.Cut(p.Must(t, "--help"), "\nFlags:")
	_, commands, _ = strings.Cut(commands, "Commands:")
	harness.Contains(t, commands, "  status ")
	for _, name := range regexp.MustCompile(`(?m)^  ([a-z]+) `).FindAllStringSubmatch(commands, -1) {
		if !slices.Contains([]string{"help", "run", "version"}, name[1]) {
			p.sh(t, "fend "+name[1]).Expect(t, 125, "run it on the host")
		}
	}
	for _, name := range regexp.MustCompile(`(?m)^ +(?:-\w, )?(--[a-z-]+)`).FindAllStringSubmatch(flags, -1) {
		harness.Lacks(t, p.sh(t, "fend "+name[1]).Stderr, "unknown flag")
	}
}
