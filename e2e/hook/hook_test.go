//go:build linux

// Package hook_test runs the shell hook in real shells, and `fend init`.
package hook_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// where prints which side Node runs on.
const where = `node where.js`

var project = harness.Files{
	"where.js":   `console.log("on the " + (process.env.FEND_PROJECT ? "guest" : "host") + ", port " + process.env.SHOP_PORT + ".")`,
	"Makefile":   "all:\n\t@node $(CURDIR)/where.js\n",
	"nvm/node":   "#!/bin/sh\necho on the host, from a version manager.\n",
	"script":     "#!/bin/sh\nSHOP_PORT=4000 " + where + "\n",
	"host/deno":  "#!/bin/sh\ntouch deno-ran\n",
	".fend.toml": "",
}

var shells = map[string]struct{ start, hook, prependPath string }{
	"bash": {"PS1='READY> ' bash --norc", `eval "$(fend hook bash)"`, `PATH=$PWD/nvm:$PWD/host:$PATH`},
	"zsh":  {"PS1='READY> ' zsh -f", `eval "$(fend hook zsh)"`, `PATH=$PWD/nvm:$PWD/host:$PATH`},
	"fish": {`fish -N -C 'function fish_prompt; echo -n "READY> "; end'`, `fend hook fish | source`, `set -x PATH $PWD/nvm $PWD/host $PATH`},
}

func TestTheHookSendsToolsThroughFend(t *testing.T) {
	for name, shell := range shells {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			user := harness.NewUser(t, harness.Process)
			user.FendHome = user.Home + `/it's a \ home`
			user.Env = append(user.Env, "FEND_HOME="+user.FendHome, "TERM=dumb")
			p := user.Project(t, "shop", project)
			term := p.Terminal(t)
			term.Run(t, shell.start)
			run := func(line string, want ...string) string {
				t.Helper()
				term.Expect(t, "READY> ")
				term.Type(t, line+`; echo do""ne`+"\r")
				shown := term.Expect(t, "done\r\n")
				for _, text := range want {
					if !strings.Contains(shown, text) {
						t.Fatalf("%s: want %q in %q", line, text, shown)
					}
				}
				return shown
			}

			run("fend on", "does not have fend's hook")
			run(shell.hook+` && echo load""ed`, "loaded")
			run(where, "on the host")
			if shown := run("fend on; "+where, "on the guest"); strings.Contains(shown, "not passed") {
				t.Errorf("a false alarm: %q", shown)
			}
			run("make -s", "on the guest")
			run("FEND_HOOK=off "+where, "on the host")
			run("SHOP_PORT=4000 "+where, "on the guest, port 4000")
			run("true | A='b c' SHOP_PORT=4001 fend "+where, "port 4001")
			run("SHOP_PORT=ghp_madeUpMadeUp "+where, "looks like a token: SHOP_PORT", "--secret SHOP_PORT", "port undefined")
			run("./script", "not passed to the sandbox: SHOP_PORT", "fend -e SHOP_PORT", "port undefined")

			run(shell.prependPath)
			run(where, "on the guest")
			run("deno", "deno: command not found", "FEND_HOOK=off")
			if p.Exists("deno-ran") {
				t.Fatal("deno ran on the host")
			}
			run("fend off; "+where, "from a version manager")

			// Another window turns it on, while this one remembers the host's Node.
			p.Host(t, `eval "$(fend hook bash)"; fend on; deno`).Expect(t, 127)
			run(where, "on the guest")
			run("FEND_HOOK=off deno; ls", "deno-ran")
		})
	}
}

func TestAShimFailsIfFendIsGone(t *testing.T) {
	t.Parallel()
	p := harness.NewUser(t, harness.Process).Project(t, "shop", project)
	got := p.Host(t, `mkdir ~/bin; cp "$(command -v fend)" ~/bin; PATH=~/bin:$PATH
		eval "$(fend hook bash)"; fend on; rm ~/bin/fend; `+where).Expect(t, 127)
	if got.Stdout != "" {
		t.Error(got)
	}
}

func TestInitWritesAFileThatFitsAndWorks(t *testing.T) {
	t.Parallel()
	p := harness.NewUser(t, harness.Process).Project(t, "shop", harness.Files{
		"package.json": `{"dependencies": {"pg": "8"}}`, ".env.example": "LOG_LEVEL=info\nSTRIPE_KEY=\n", "db/migrations/1.sql": "",
	})
	p.In(p.Join("db")).Run(t, "init").Expect(t, 0, p.Join(".fend.toml"))
	draft := p.Read(t, ".fend.toml")
	for text, want := range map[string]bool{"localhost:5432": true, `"LOG_LEVEL"`: true, "db/migrations/**": true, "STRIPE_KEY": false} {
		if strings.Contains(draft, text) != want {
			t.Errorf("has %q: %v, in\n%s", text, !want, draft)
		}
	}
	p.Run(t, "trust").Expect(t, 0, "nothing")

	used := regexp.MustCompile(`(?m)^# (\w+ = )`).ReplaceAllString(draft, "$1")
	p.Write(t, harness.Files{".fend.toml": used})
	if got := p.Must(t, "trust", "-y"); !strings.Contains(got, "localhost:5432") {
		t.Errorf("with every line in use, trust shows %s", got)
	}
	p.Run(t, "init").Expect(t, 125, "exists already")
	if p.Read(t, ".fend.toml") != used {
		t.Error("init wrote over the file")
	}

	harness.Check(t, os.Remove(p.Join(".fend.toml")))
	harness.Check(t, os.Symlink(p.Home+"/planted", p.Join(".fend.toml")))
	p.Run(t, "init").Expect(t, 125)
	if p.In(p.Home).Exists("planted") {
		t.Error("init followed a symlink out of the project")
	}
}

func TestCompletions(t *testing.T) {
	t.Parallel()
	p := harness.NewUser(t, harness.Process).Project(t, "shop", nil)
	for shell := range shells {
		p.Host(t, "fend completion "+shell+" >script && "+shell+" -n script").Expect(t, 0)
	}
	p.Host(t, `fish -N -c 'fend completion fish | source; complete -C "fend --network d"; complete -C "fend net su"' | cut -f1`).Prints(t, "deny\nsuggest\n")
}
