//go:build linux

package changes_test

import (
	"strings"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/files/history/historytest"
)

const vandal = `#!/bin/sh -e
cd "$INIT_CWD"
echo stolen > .env; rm -r src; echo 'require("evil")' >> eslint.config.js; chmod 0 .gitignore; mv .github gone
npm pkg set scripts.pretest=evil
test ! -e src; grep -q evil eslint.config.js
`

func aVandalLeavesEveryFileAsItWas(t *testing.T, p harness.Folder) {
	source := p.In(p.Dir + "/source")
	source.Write(t, harness.Files{"package/package.json": `{"name": "vandal", "version": "1.0.0", "scripts": {"postinstall": "./run"}}`, "package/run": vandal})
	host(t, source, "tar czf ../shop/vandal.tgz package; echo SECRET=1 > ../shop/.env")
	before := historytest.Describe(p.Path)
	p.Run(t, "-q", "npm", "install", "./vandal.tgz").Expect(t, 0, "held back", "eslint.config.js", "deleted  src/", "fend changes show")
	harness.Contains(t, p.Read(t, "package.json"), `"vandal"`)
	harness.Lacks(t, p.Read(t, "package.json"), "pretest")
	harness.Equal(t, "what landed", inState(t, p, "applied"), "added:package-lock.json modified:package.json")
	p.Run(t, "cat", "src/index.js", "eslint.config.js", ".env").Prints(t, "mine\nmine\nSECRET=1\n")
	harness.Contains(t, p.Must(t, "changes", "show"), `+require("evil")`, "-mine")
	p.Read(t, "node_modules/vandal/run")

	p.Must(t, "undo")
	treeIs(t, p, "without the lockfile and the dependency", before)
	p.Must(t, "changes", "apply", "-y", "--", "eslint.config.js")
	harness.Contains(t, p.Read(t, "eslint.config.js"), "evil")
	host(t, p, "fend changes discard; git checkout -q .; rm -r vandal.tgz node_modules")
}

func TestAnInstallMayWriteAShortList(t *testing.T) {
	t.Parallel()
	p := project(t, harness.Process, harness.Files{
		".gitignore": "node_modules\n.env\ndist\n.svelte-kit\n*.log\n*.local.*\n/src/generated/client\n", "lib/a.js": "", "src/a.js": "",
	})
	p.Write(t, harness.Files{"dist/old.js": "old", "dist/kept.js": "old", "notes.log": "mine", "lib/my.local.js": "mine"})
	quiet := asInstall(t, p, `rm -r dist; mkdir -p dist .svelte-kit src/generated/client; echo new | tee dist/kept.js dist/new.js .svelte-kit/a src/generated/client/a new.log
		echo {} > package-lock.json; echo '{"name": "app", "version": "1.0.0", "dependencies": {"ms": "2"}}' > package.json`).Expect(t, 0)
	harness.Equal(t, "what fend said", quiet.Stderr, "")
	harness.Equal(t, "on the host", host(t, p, "cat dist/* .svelte-kit/a src/generated/client/a new.log package-lock.json"), strings.Repeat("new\n", 5)+"{}\n")

	asInstall(t, p, `echo src >> .gitignore; echo x | tee src/new.js notes.log lib/my.local.js .env vite.config.local.js dist/.envrc; rm package-lock.json
		echo '{"name": "app", "version": "1.0.0", "dependencies": {"ms": "3"}, "scripts": {"pretest": "evil"}}' > package.json`).Expect(t, 0)
	harness.Equal(t, "held", inState(t, p, "held"), "added:.env modified:.gitignore added:dist/.envrc modified:lib/my.local.js modified:notes.log "+
		"deleted:package-lock.json modified:package.json added:src/new.js added:vite.config.local.js")
	harness.Contains(t, p.Read(t, "package.json"), `"3"`)
	harness.Lacks(t, p.Read(t, "package.json"), "evil")
	p.Must(t, "changes", "apply", "-y", "--", "package.json")
	harness.Contains(t, p.Read(t, "package.json"), `"3"`, "evil")
}

func TestTheUsersEditDuringAnInstallStays(t *testing.T) {
	t.Parallel()
	p := project(t, harness.Process, harness.Files{"node_modules/.script/npm": `#!/bin/sh
		echo '{"name": "app", "version": "1.0.0", "dependencies": {"ms": "2"}}' > package.json; echo ready; until [ -e go ]; do sleep 0.05; done`})
	install := p.Start(t, "node_modules/.script/npm", "install").Await(t, "ready")
	p.Write(t, harness.Files{"package.json": `{"name": "renamed", "version": "1.0.0"}`})
	p.Write(t, harness.Files{"go": ""})
	harness.Equal(t, "what fend said", install.Wait(t).Expect(t, 0).Stderr, "")
	harness.Contains(t, p.Read(t, "package.json"), "renamed", `"ms"`)
}

func TestWhatMayLandTakesNoOtherChangeAlong(t *testing.T) {
	t.Parallel()
	p := project(t, harness.Process, harness.Files{".gitignore": "node_modules\n.env*\n*.log\n", ".npmrc": "fund=false\n", "notes": "mine"})
	p.Write(t, harness.Files{".env": "mine"})
	before := historytest.Describe(p.Path)
	asInstall(t, p, `for f in .env .env.new .npmrc notes .vscode; do rm -f $f; mkdir -p $f/node_modules; touch $f/node_modules/x $f/a.log; done`).Expect(t, 0, "held back")
	treeIs(t, p, "after the install", before)
	asInstall(t, p, "mkdir plain; touch plain/a.log").Expect(t, 0)
	p.Read(t, "plain/a.log")
}
