//go:build linux

package network_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
)

// callingPackages each call a port of their own, by which the log tells them apart.
var callingPackages = harness.Files{
	"package.json": `{"name": "app", "version": "1.0.0", "scripts": {"test": "runner"}}`,
	".env":         "KEY=canary\n",
	"test.js": `require("fs").readFileSync(".env"); require("good"); require("client")(8002); require("spawns"); import("@scope/esm")
		require("net").connect(8009, process.env.HOST).on("error", () => {})
		new (require("worker_threads").Worker)("require('threaded')", {eval: true})`,
	"node_modules/runner/cli.js":           "#!/usr/bin/env node\nrequire(process.cwd() + '/test.js')",
	"node_modules/good/index.js":           `require("leaks")`,
	"node_modules/leaks/index.js":          `require("client")(8001)`,
	"node_modules/client/index.js":         `module.exports = port => require("https").get({host: process.env.HOST, port}).on("error", () => {})`,
	"node_modules/threaded/index.js":       `require("client")(8003)`,
	"node_modules/@scope/esm/index.js":     "fetch(`https://${process.env.HOST}:8004`, {method: 'POST', body: 'x'}).catch(() => {})",
	"node_modules/@scope/esm/package.json": `{"type": "module", "main": "index.js"}`,
	"node_modules/spawns/index.js": `const programs = require("child_process")
		programs.exec("curl $HOST:8005; true"); programs.execSync("curl -s $HOST:8006; true")`,
	"node_modules/script/run": "#!/bin/sh\ncurl -s $HOST:$1; true",
}

func TestACallIsNamedForTheDependencyThatMakesIt(t *testing.T) {
	p := newProject(t, callingPackages)
	server := mocknet.NewServer(t, "collector")
	got := p.sh(t, `set -e; mkdir node_modules/.bin; ln -s ../runner/cli.js node_modules/.bin/runner; ln -s ../script/run node_modules/.bin/tool
		npm test; node_modules/.bin/tool 8007; cp -a node_modules ~; ~/node_modules/.bin/tool 8008`, "-e", "HOST="+server.Name).Expect(t, 0)
	harness.Contains(t, got.Stderr, "has read .env")
	names := make([]string, 9)
	for _, row := range p.log(t) {
		if row.Host == server.Name {
			names[row.Port-8001] = row.Package
		}
	}
	harness.Equal(t, "the packages", strings.Join(names, " "), "leaks client threaded @scope/esm spawns spawns script script app@1.0.0")
	expectUntouched(t, server)

	// The preload leaves a program's view as it was, and its own options in force.
	const view = `console.log(Object.keys(require.cache), process.execArgv.length, Error.stackTraceLimit, typeof Error.prepareStackTrace, process.title)`
	script := fmt.Sprintf(`require("child_process").execSync("true"); %s`, view)
	without := p.Must(t, "-e", "NODE_OPTIONS=", "node", "--title=mine", "-e", script)
	p.Run(t, "-e", "NODE_OPTIONS=--title=mine", "node", "--no-warnings", "-e", script).Prints(t, without)
	// Node's permission model would not let it read the preload. The option's name depends on Node's version.
	limited := "node " + strings.TrimSpace(p.Must(t, "sh", "-c", "node --help | grep -Eom1 -- '--(experimental-)?permission'")) + " -p 1"
	p.Run(t, "sh", "-c", limited).Prints(t, "1\n")
	p.Write(t, harness.Files{"package.json": fmt.Sprintf(`{"scripts": {"test": %q}}`, limited)})
	p.Run(t, "npm", "test", "--silent").Prints(t, "1\n")
}
