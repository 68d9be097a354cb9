//go:build linux

package online_test

import (
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
)

func TestACommitRunsHuskyAndLintStagedInTheSandbox(t *testing.T) {
	t.Parallel()
	user := newUser(t, harness.Process)
	user.In(user.Home).Write(t, harness.Files{".gitconfig": "[user]\nname = Test User\nemail = user@example.test\n"})
	p := user.Project(t, "shop", harness.Files{
		"package.json": `{"scripts": {"prepare": "husky"}, "lint-staged": {"*.txt": "node lint.js"},
			"devDependencies": {"husky": "9.1.7", "lint-staged": "15.5.2"}}`,
		"lint.js":           `for (const f of process.argv.slice(2)) require("fs").appendFileSync(f, "linted in " + process.env.FEND_PROJECT + "\n")`,
		".husky/pre-commit": "npx lint-staged\n",
		".gitignore":        "node_modules\n",
		"a.txt":             "",
	})
	p.Host(t, "git init -q && git add . && git commit -qm first").Expect(t, 0)

	const hooked = `eval "$(fend hook bash)" && fend on && `
	p.Host(t, hooked+"npm install").Expect(t, 0, "fend changes apply")
	if hooks := p.Host(t, "git config core.hooksPath").Stdout; hooks != "" {
		t.Fatalf("the install set core.hooksPath to %s", hooks)
	}
	p.Must(t, "changes", "apply", "-y")
	p.Host(t, hooked+"echo edit >a.txt && git commit -qam second >&2 && git show HEAD:a.txt").Prints(t, "edit\nlinted in shop\n")
}
