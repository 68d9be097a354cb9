//go:build linux

package online_test

import (
	"strings"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/files/history/historytest"
)

// holds checks how many sets of held changes a command left, each of which a terminal would ask about once.
func holds(t *testing.T, r harness.Result, sets int) {
	t.Helper()
	if got := strings.Count(r.Stderr, "fend: held back"); got != sets || strings.Contains(r.Stderr, "refused to") {
		t.Fatalf("want %d sets of held changes and no refusal, got %v", sets, r)
	}
}

func TestEverydayToolsRaiseAtMostOneQuestion(t *testing.T) {
	t.Parallel()
	harness.EachDriverAndMac(t, func(t *testing.T, driver harness.Driver) {
		user := newUser(t, driver)
		user.In(user.Home).Write(t, harness.Files{".gitconfig": "[user]\nname = Test User\nemail = user@example.test\n"})
		p := user.Project(t, "shop", harness.Files{
			"package.json": `{"scripts": {"prepare": "husky && mkdir -p dist && echo built > dist/a.js"}, "lint-staged": {"*.txt": "sh lint.sh"},
				"devDependencies": {"husky": "9.1.7", "lint-staged": "15.5.2", "prettier": "3.6.2", "create-vite": "8.0.2", "lefthook": "1.13.6"}}`,
			"lint.sh": `echo linted >> "$1"; ! grep -q bad "$1"`, ".husky/pre-commit": "fend node_modules/.bin/lint-staged\n",
			".gitignore": "node_modules\ndist\n", "a.txt": "", "b.txt": "", "ugly.js": "a  =  1\n", ".github/workflows/ci.yml": "on:    push\n",
		})
		// Unpacking takes an emulated Node minutes, and shows nothing here.
		p.Host(t, "npm install --ignore-scripts && git init -q && git add . && git commit -qm first").Expect(t, 0)

		t.Run("husky", func(t *testing.T) {
			holds(t, p.Run(t, "npm", "install").Expect(t, 0, ".git/config", ".husky/_/"), 1)
			harness.Equal(t, "what prepare built", p.Read(t, "dist/a.js"), "built\n")
			p.Must(t, "changes", "apply", "-y")
		})
		t.Run("lint-staged", func(t *testing.T) {
			p.Write(t, harness.Files{"a.txt": "bad\n"})
			p.Host(t, "git add a.txt; echo unstaged | tee -a a.txt b.txt new.txt; echo '# unstaged' >> .github/workflows/ci.yml").Expect(t, 0)
			before := historytest.Describe(p.Path)
			holds(t, p.Host(t, "git commit -qm second").Expect(t, 1), 0)
			harness.Equal(t, "after a lint that failed", historytest.Difference(before, historytest.Describe(p.Path)), "")
			holds(t, p.Host(t, "echo good > a.txt; git add a.txt; git commit -qm second").Expect(t, 0), 0)
			p.Host(t, "git show HEAD:a.txt; git checkout -q .; git config --unset core.hooksPath").Prints(t, "good\nlinted\n")
		})
		t.Run("lefthook", func(t *testing.T) {
			holds(t, p.Run(t, "npm", "rebuild", "lefthook").Expect(t, 0, "lefthook.yml", ".git/hooks/"), 1)
			p.Must(t, "changes", "apply", "-y")
			harness.Contains(t, p.Host(t, "cat .git/hooks/*; git clean -qf lefthook.yml").Stdout, "lefthook")
		})
		t.Run("prettier", func(t *testing.T) {
			holds(t, p.Run(t, "node_modules/.bin/prettier", "--write", ".").Expect(t, 0, "modified .github/workflows/ci.yml"), 1)
			harness.Equal(t, "the files", p.Read(t, "ugly.js")+p.Read(t, ".github/workflows/ci.yml"), "a = 1;\non:    push\n")
		})
		t.Run("create-vite", func(t *testing.T) {
			p.Host(t, "mkdir web").Expect(t, 0)
			web := p.In(p.Join("web"))
			holds(t, web.Run(t, "npm", "create", "vite", ".", "--", "--template", "vue", "--no-interactive").Expect(t, 0), 0)
			harness.Contains(t, web.Read(t, ".vscode/extensions.json")+web.Read(t, "package.json"), "Vue.volar", "vite")
		})
	})
}

func TestSvelteKitsSyncRaisesNoQuestion(t *testing.T) {
	t.Parallel()
	harness.EachDriverAndMac(t, func(t *testing.T, driver harness.Driver) {
		p := newUser(t, driver).Project(t, "shop", harness.Files{
			"package.json": `{"type": "module", "scripts": {"prepare": "svelte-kit sync"},
				"devDependencies": {"@sveltejs/kit": "2.43.2", "@sveltejs/vite-plugin-svelte": "5.1.1", "svelte": "5.39.5", "vite": "6.3.6"}}`,
			".gitignore": "node_modules\n/.svelte-kit\n", "svelte.config.js": "export default {}\n", "src/routes/+page.svelte": "",
			"src/app.html": "%sveltekit.head%%sveltekit.body%",
		})
		if driver.VM() {
			p.Host(t, "npm install --ignore-scripts").Expect(t, 0)
		}
		holds(t, p.Run(t, "npm", "install").Expect(t, 0), 0)
		harness.Lacks(t, p.Read(t, ".svelte-kit/non-ambient.d.ts"), "about")
		p.Write(t, harness.Files{"src/routes/about/+page.svelte": ""})
		holds(t, p.Run(t, "npm", "install").Expect(t, 0), 0)
		harness.Contains(t, p.Read(t, ".svelte-kit/non-ambient.d.ts"), "about")
	})
}
